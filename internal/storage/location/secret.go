package location

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// marker starts the text that stands for a secret.
const marker = "REDACTED"

// harmless lists the parameters that only say which file is meant. Services name their signatures as they please, so a
// query with any other counts as a secret.
var harmless = []string{"alt", "dl", "download", "export", "file", "filename", "format", "gid", "inline", "name", "raw", "ref", "rev", "version", "versionid"}

// isCredential matches the parameters that are known only to grant access: those of S3, CloudFront, Google and Azure, and
// common tokens. A URL that is signed again differs in these alone.
var isCredential = regexp.MustCompile(`(?i)^(x-amz-[\w-]+|x-goog-[\w-]+|awsaccesskeyid|googleaccessid|key-pair-id|policy|expires|signature|` +
	`sig|s[eiprstv]|sip|spr|srt|sk[estv]|sk[ot]id|(access_|private_)?token|api_?key|password|secret)=`).MatchString

// secrets holds what Conceal has taken out of URLs. It lasts as long as the process.
var secrets = struct {
	sync.Mutex
	of map[secretPlace]string
}{of: map[secretPlace]string{}}

// secretPlace is where a marker stands. That of a folder also serves the files below it, such as the images beside a table.
type secretPlace struct {
	server, file string
	inQuery      bool
	marker       string
}

// Conceal replaces the user, the password and the query of a web URL with markers, which only Reveal in the same process
// can undo. A spec's URLs are concealed as it is read, so that nothing that prints or stores one has to take care.
// A URL that is signed again gets the same marker in a later process, and so a run can be resumed with it.
func Conceal(location string) string {
	return replaceSecrets(location, func(at secretPlace, secret string) string {
		if strings.HasPrefix(secret, marker) {
			return secret
		}
		stem := marker
		if rest := withoutCredentials(secret); at.inQuery && rest != "" {
			stem = fmt.Sprintf("%s-%.4x", marker, sha256.Sum256([]byte(rest)))
		}
		secrets.Lock()
		defer secrets.Unlock()
		at.marker = stem
		for n := 2; cmp.Or(secrets.of[at], secret) != secret; n++ {
			at.marker = fmt.Sprint(stem, ".", n)
		}
		for _, at.file = range []string{at.file, parent(at.file), ""} {
			secrets.of[at] = secret
		}
		return at.marker
	})
}

// Reveal gives the URL to send to the server.
func Reveal(location string) (revealed string, err error) {
	revealed = replaceSecrets(location, func(at secretPlace, text string) string {
		if at.marker = text; !strings.HasPrefix(text, marker) {
			return text
		}
		secrets.Lock()
		defer secrets.Unlock()
		for more := true; more; more, at.file = at.file != "", parent(at.file) {
			if secret, known := secrets.of[at]; known {
				return secret
			}
		}
		err = errors.New("its password or signed query is not stored with a run; give the whole URL again, in the spec or with --set")
		return text
	})
	return revealed, err
}

// Unsigned gives a web URL without the parameters that only grant access. It may still hold secrets.
func Unsigned(location string) string {
	origin, file, query := split(location)
	return origin + file + "?" + withoutCredentials(strings.TrimPrefix(query, "?"))
}

func withoutCredentials(query string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), isCredential), "&")
}

var urlInText = regexp.MustCompile(`(?i)\b[a-z][a-z0-9]+://[^\s"'<>]*[^\s"'<>,:;)\]}]`)

// Mask puts stars over the secrets of each URL in a text. The text keeps its number of characters.
func Mask(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	stars := func(_ secretPlace, secret string) string {
		if strings.HasPrefix(secret, marker) {
			return secret
		}
		return strings.Repeat("*", utf8.RuneCountInString(secret))
	}
	return urlInText.ReplaceAllStringFunc(text, func(location string) string {
		scheme, rest, _ := strings.Cut(location, "://")
		if IsWeb(strings.ToLower(location)) {
			return scheme + strings.TrimPrefix(replaceSecrets("http://"+rest, stars), HTTP)
		}
		// Other schemes have no query, but someone may try s3://KEY:SECRET@BUCKET, and such a secret may have a slash.
		if user, host, found := strings.Cut(rest, "@"); found && strings.Contains(user, ":") {
			return scheme + "://" + stars(secretPlace{}, user) + "@" + host
		}
		return location
	})
}

// replaceSecrets rewrites the parts of a web URL that may be secret. It keeps a #key.
func replaceSecrets(location string, replace func(at secretPlace, secret string) string) string {
	if !IsWeb(location) || !strings.ContainsAny(location, "@?") {
		return location
	}
	address, _, _ := strings.Cut(location, "#")
	origin, file, query := split(address)
	at := secretPlace{server: origin, file: file}
	if i := strings.LastIndexByte(origin, '@'); i >= 0 {
		scheme, user, _ := strings.Cut(origin[:i], "://")
		at.server = scheme + "://" + origin[i+1:]
		origin = scheme + "://" + replace(at, user) + origin[i:]
	}
	if at.inQuery = true; len(query) > 1 && slices.ContainsFunc(strings.Split(query[1:], "&"), isSecret) {
		query = "?" + replace(at, query[1:])
	}
	return origin + file + query + location[len(address):]
}

func isSecret(parameter string) bool {
	name, _, _ := strings.Cut(parameter, "=")
	return !slices.Contains(harmless, strings.ToLower(name))
}
