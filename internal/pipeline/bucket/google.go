package bucket

import (
	"cmp"
	"context"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Google Cloud Storage speaks the protocol with two differences. A write is made
// conditional by a generation number, not an ETag. And its front end alters
// Accept-Encoding, so a signature must not cover that header.
const googleHost = "storage.googleapis.com"

func generation(result middleware.Metadata) string {
	if resp, ok := awsmiddleware.GetRawResponse(result).(*smithyhttp.Response); ok {
		return resp.Header.Get("X-Goog-Generation")
	}
	return ""
}

// ifGeneration makes a write conditional. Generation 0 is a file that does not exist.
func ifGeneration(old destination.Version) func(*s3.Options) {
	return s3.WithAPIOptions(smithyhttp.SetHeaderValue("X-Goog-If-Generation-Match", cmp.Or(string(old), "0")))
}

func unsignedEncoding(stack *middleware.Stack) error {
	remove := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if req, ok := in.Request.(*smithyhttp.Request); ok {
			req.Header.Del("Accept-Encoding")
		}
		return next.HandleFinalize(ctx, in)
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("UnsignedEncoding", remove), "Signing", middleware.Before)
}
