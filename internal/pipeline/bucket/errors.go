package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
)

// describe turns the SDK's error into one that names the file and what to do.
func (b *Bucket) describe(action, path string, err error) error {
	if err == nil {
		return nil
	}
	if missing, ok := errors.AsType[credentialsError](err); ok {
		err = missing
	} else if api, ok := errors.AsType[smithy.APIError](err); ok {
		switch api.ErrorCode() {
		case "NoSuchKey":
			err = fs.ErrNotExist
		case "NoSuchBucket":
			err = errors.New("the bucket does not exist: create it, or check --endpoint")
		case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegionName":
			err = fmt.Errorf("%s: the bucket is in another region: set --region", api.ErrorCode())
		case "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken":
			err = fmt.Errorf("%s: check the credentials, which must be allowed to list, get, put and delete", api.ErrorCode())
		}
	}
	return fmt.Errorf("%s %s/%s: %w", action, b, path, err)
}

// cause returns what went wrong with a request, without the SDK's account of its layers and attempts.
func cause(err error) error {
	if sending, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the connection fails (%w)", sending.Err)
	}
	status := statusOf(err)
	if status < http.StatusBadRequest {
		return fmt.Errorf("the answer breaks off (%w)", err)
	}
	name := http.StatusText(status)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		name = api.ErrorCode()
	}
	return fmt.Errorf("the service answers %d %s", status, name)
}

type credentialsError struct{ error }

func (e credentialsError) Error() string {
	return fmt.Sprintf("no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (%v)", e.error)
}

func (e credentialsError) Unwrap() error { return e.error }

// explained marks a provider's failures, to which the SDK gives no type.
func explained(provider aws.CredentialsProvider) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		credentials, err := provider.Retrieve(ctx)
		if err != nil && ctx.Err() == nil {
			err = credentialsError{err}
		}
		return credentials, err
	})
}
