package bucket

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Google Cloud Storage ignores If-Match on a write. It takes a generation number in an
// x-goog header instead, and refuses a request that has both x-goog and x-amz headers.
// Amazon's signature needs x-amz headers, so requests carry Google's own.

func isGoogle(host string) bool { return strings.HasSuffix(host, ".googleapis.com") }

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

// A googleSigner signs a request with an HMAC key, by Google's V4 signing process.
type googleSigner struct{}

// SignHTTP implements [s3.HTTPSignerV4].
func (googleSigner) SignHTTP(_ context.Context, key aws.Credentials, r *http.Request, payloadHash, _, region string, at time.Time, _ ...func(*v4.SignerOptions)) error {
	const algorithm = "GOOG4-HMAC-SHA256"
	stamp := at.UTC().Format("20060102T150405Z")
	r.Header.Set("X-Goog-Date", stamp)
	r.Header.Set("X-Goog-Content-Sha256", payloadHash)

	query := r.URL.Query()
	query.Del("x-id") // the SDK's name for the operation, which Google does not know
	r.URL.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")

	// Only the headers that must be are signed, since Google's front end alters some others.
	names := []string{"host"}
	for name := range r.Header {
		switch lower := strings.ToLower(name); {
		case strings.HasPrefix(lower, "x-amz-"):
			delete(r.Header, name)
		case strings.HasPrefix(lower, "x-goog-"):
			names = append(names, lower)
		}
	}
	slices.Sort(names)
	headers := "host:" + cmp.Or(r.Host, r.URL.Host) + "\n"
	for _, name := range names[1:] {
		headers += name + ":" + r.Header.Get(name) + "\n"
	}
	signed := strings.Join(names, ";")
	canonical := strings.Join([]string{r.Method, r.URL.EscapedPath(), r.URL.RawQuery, headers, signed, payloadHash}, "\n")

	scope := stamp[:8] + "/" + region + "/storage/goog4_request"
	text := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, stamp, scope, sha256.Sum256([]byte(canonical)))
	signature := []byte("GOOG4" + key.SecretAccessKey)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	r.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, key.AccessKeyID, scope, signed, signature))
	return nil
}
