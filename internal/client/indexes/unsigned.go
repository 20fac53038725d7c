package indexes

import (
	"slices"
	"strings"
)

// The query parameters with which S3, GCS, CloudFront, Azure, Akamai and games' own
// servers sign a URL, and those that change along with a signature. The names of stored
// records depend on these lists, so a name can be added only with a migration.
var (
	signatures = []string{
		"signature", "sig", "hmac", "token", "access_token", "auth", "__token__", "hdnts",
		"x-amz-signature", "x-goog-signature",
	}
	signatureParts = []string{
		"expires", "exp", "policy", "key-pair-id", "keyname", "awsaccesskeyid", "googleaccessid",
		"x-amz-date", "x-amz-expires", "x-amz-credential", "x-amz-security-token",
		"x-goog-date", "x-goog-expires", "x-goog-credential", "st", "se", "skt", "ske",
	}
)

// unsigned returns a URL without what may change while it names the same file: a
// password, and a signature in the query. A parameter with a variable stays.
func unsigned(address string) string {
	address, query, _ := strings.Cut(address, "?")
	if scheme, rest, ok := strings.Cut(address, "://"); ok {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			user, _, _ := strings.Cut(authority[:at], ":")
			address = scheme + "://" + user + rest[at:]
		}
	}
	among := func(names ...[]string) func(string) bool {
		return func(parameter string) bool {
			name, value, _ := strings.Cut(parameter, "=")
			return slices.Contains(slices.Concat(names...), strings.ToLower(name)) && !strings.ContainsAny(value, "{<")
		}
	}
	if parameters := strings.Split(query, "&"); slices.ContainsFunc(parameters, among(signatures)) {
		query = strings.Join(slices.DeleteFunc(parameters, among(signatures, signatureParts)), "&")
	}
	if query == "" {
		return address
	}
	return address + "?" + query
}
