package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// awsConfig is what the AWS command line would find in the environment and in the files of ~/.aws.
type awsConfig struct {
	endpoint  *url.URL
	region    string
	transport http.RoundTripper
	keys      *credentials.Credentials
	keysFrom  string // for messages; empty if requests are not signed
}

func loadAWSConfig(w *web) (*awsConfig, error) {
	p, err := loadProfile()
	if err != nil {
		return nil, err
	}
	c := &awsConfig{region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), p.values["region"], "us-east-1")}
	c.endpoint, err = url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), p.values["endpoint_url"], "https://s3.amazonaws.com"))
	if err != nil || c.endpoint.Scheme != "http" && c.endpoint.Scheme != "https" || c.endpoint.Host == "" || strings.Trim(c.endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint is not a server's URL; set AWS_ENDPOINT_URL to one such as https://s3.example.com:9000")
	}
	transport := connections
	if bundle := cmp.Or(os.Getenv("AWS_CA_BUNDLE"), p.values["ca_bundle"]); bundle != "" && c.endpoint.Scheme == "https" {
		if transport, err = trusting(bundle); err != nil {
			return nil, err
		}
	}
	c.transport = w.watch(transport)
	return c, c.findKeys(p)
}

func trusting(bundle string) (*http.Transport, error) {
	roots := x509.NewCertPool()
	if text, err := os.ReadFile(bundle); err != nil || !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s is not a file of certificates; check AWS_CA_BUNDLE", bundle)
	}
	transport := connections.Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

// connect leaves retrying to the Client.
func (c *awsConfig) connect(region string, transport http.RoundTripper) (*bucket, error) {
	client, err := minio.New(c.endpoint.Host, &minio.Options{
		Creds: c.keys, Secure: c.endpoint.Scheme == "https", Region: region, Transport: transport, MaxRetries: 1,
	})
	if err != nil {
		return nil, err
	}
	client.SetS3EnableDualstack(false)
	return &bucket{minio.Core{Client: client}, region}, nil
}

// profile is the settings of the chosen profile, from both files.
type profile struct {
	name   string
	values map[string]string
}

func loadProfile() (profile, error) {
	p := profile{cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default"), map[string]string{}}
	found := p.name == "default"
	for _, path := range []string{
		cmp.Or(pathVariable("AWS_CONFIG_FILE"), inHome(".aws/config")),
		cmp.Or(pathVariable("AWS_SHARED_CREDENTIALS_FILE"), inHome(".aws/credentials")),
	} {
		file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
		if err != nil { // Its message may quote a line that has a key.
			return p, fmt.Errorf("%s cannot be read as a file of AWS settings; check it with aws configure list", path)
		}
		for _, name := range []string{p.name, "profile " + p.name} {
			if file.HasSection(name) {
				found = true
				p.add(file, file.Section(name))
			}
		}
	}
	if !found {
		return p, fmt.Errorf("there is no AWS profile %q; check AWS_PROFILE", p.name)
	}
	return p, nil
}

func (p profile) add(file *ini.File, section *ini.Section) {
	for _, key := range section.Keys() {
		p.values[key.Name()] = key.String()
	}
	for _, line := range file.Section("services " + p.values["services"]).Key("s3").NestedValues() {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "endpoint_url" {
			p.values["endpoint_url"] = strings.TrimSpace(value)
		}
	}
}

// findKeys takes the first kind of keys that is configured. One that then fails is an error, and does not give way to the
// next, which would be someone else's. With none, requests are not signed, which serves for a public bucket.
func (c *awsConfig) findKeys(p profile) error {
	anySet := func(names ...string) (set bool) {
		for _, name := range names {
			set = set || os.Getenv(name) != ""
		}
		return set
	}
	client := &http.Client{Transport: c.transport, Timeout: time.Minute}
	switch {
	case anySet("AWS_ACCESS_KEY_ID") != anySet("AWS_SECRET_ACCESS_KEY"):
		return errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both")
	case anySet("AWS_ACCESS_KEY_ID"):
		c.keys, c.keysFrom = credentials.NewEnvAWS(), "AWS_ACCESS_KEY_ID"
	case p.values["role_arn"] != "":
		return fmt.Errorf("the AWS profile %q assumes a role, which pipe cannot do itself; use a profile with "+
			"credential_process = aws configure export-credentials --profile %s", p.name, p.name)
	case cmp.Or(p.values["aws_access_key_id"], p.values["credential_process"], p.values["sso_role_name"]) != "":
		c.keys, c.keysFrom = credentials.NewFileAWSCredentials("", p.name), fmt.Sprintf("the AWS profile %q", p.name)
	case anySet("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"):
		c.keys, c.keysFrom = credentials.New(&credentials.IAM{Client: client, Region: c.region}), "the container's role"
	default:
		c.findInstanceKeys()
		return nil
	}
	if _, err := c.keys.GetWithContext(&credentials.CredContext{Client: client}); err != nil {
		return fmt.Errorf("getting keys from %s: %s", c.keysFrom, describe(err))
	}
	return nil
}

// findInstanceKeys asks EC2's metadata service, past any proxy, and briefly, as most machines have none.
func (c *awsConfig) findInstanceKeys() {
	if isTrue(os.Getenv("AWS_EC2_METADATA_DISABLED")) {
		return
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second}
	keys := credentials.New(&credentials.IAM{Client: client, Endpoint: strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")})
	if _, err := keys.GetWithContext(nil); err == nil {
		c.keys, c.keysFrom = keys, "the instance's role"
	}
}
