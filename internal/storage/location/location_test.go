package location

import (
	"strings"
	"testing"
)

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPartsOfURLs(t *testing.T) {
	equal(t, Join("s3://b/a/", "c d/é?.png"), "s3://b/a/c d/é?.png")
	equal(t, Join("s3://b/a", "../../../c"), "s3://b/c")
	equal(t, Join("https://h/a?ref=1", "c d#.png"), "https://h/a/c%20d%23.png?ref=1")
	equal(t, Dir("https://h/a/b.csv?ref=x/y"), "https://h/a?ref=x/y")
	equal(t, Dir("s3://b/x"), "s3://b")
	equal(t, Dir("s3://b"), "s3://b")
	equal(t, Base("https://h/a/c%20d.png?ref=x/y"), "c d.png")
	equal(t, Base("s3://b/c%20d?.png"), "c%20d?.png")
}

func TestHubNames(t *testing.T) {
	for text, want := range map[string]HubFile{
		"hf://o/n":                              {Repository: "o/n", Revision: "main"},
		"hf://o/n.a1/":                          {Repository: "o/n.a1", Revision: "main"},
		"hf://o/n@v1/a/b.json":                  {Repository: "o/n", Revision: "v1", File: "a/b.json"},
		"hf://o/n@refs/pr/3/b":                  {Repository: "o/n", Revision: "refs/pr/3", File: "b"},
		"hf://datasets/o/n@my%2Fbranch/a/*.csv": {Dataset: true, Repository: "o/n", Revision: "my/branch", File: "a/*.csv"},
	} {
		got, err := ParseHub(text)
		equal(t, got, want)
		equal(t, err, nil)
	}
}

func TestURLsThatNameNothingAreRefused(t *testing.T) {
	for _, text := range []string{"s3://", "s3://key:secret@b/x", "s3://b*/x", "hf://gpt2", "hf://o/n/../../x", "hf://../n/x", `hf://o/n/a\b`, "hf://o/n@..%2F../x", "https:///x", "http://h/%zz"} {
		if Check(text) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestConcealedSecretsAreRevealedAgain(t *testing.T) {
	urls := []string{
		"https://user:hunter2@one.test/a.csv", "https://other:hunter3@one.test/a.csv", "https://one.test/a.npz?X-Amz-Signature=hunter4#x",
		"https://one.test/b.npz?X-Amz-Signature=hunter5", "https://one.test/get?id=hunter6", "https://one.test/get?id=hunter7",
	}
	var concealed []string
	for _, url := range urls {
		concealed = append(concealed, Conceal(url))
	}
	for i, url := range urls {
		revealed, err := Reveal(concealed[i])
		equal(t, strings.Contains(concealed[i], "hunter"), false)
		equal(t, Conceal(concealed[i]), concealed[i])
		equal(t, revealed, url)
		equal(t, err, nil)
	}
	equal(t, Conceal("https://one.test/a.csv?download=true"), "https://one.test/a.csv?download=true")
}

func TestASecretServesTheFilesBesideItsOwn(t *testing.T) {
	first, second := Conceal("https://two.test/a/t.csv?sig=1"), Conceal("https://two.test/b/t.csv?sig=2")
	for table, want := range map[string]string{first: "https://two.test/a/images/0.png?sig=1", second: "https://two.test/b/images/0.png?sig=2"} {
		got, _ := Reveal(Join(Dir(table), "images/0.png"))
		equal(t, got, want)
	}
}

func TestAMarkerNeverStandsForAnotherFile(t *testing.T) {
	stored := Conceal("https://three.test/get?id=train&token=old")
	clear(secrets.of) // as in a later process
	Conceal("https://three.test/get?id=test&token=new")
	if revealed, err := Reveal(stored); err == nil {
		t.Errorf("the training set's URL became %s", revealed)
	}
	equal(t, Conceal("https://three.test/get?id=train&token=new"), stored)
}

func TestMask(t *testing.T) {
	equal(t, Mask(`{csv: "https://u:p@h/a?sig=é1", x: s3://K:a/b@b/x}`), `{csv: "https://***@h/a?******", x: s3://*****@b/x}`)
	equal(t, Mask("see hf://o/n@v1/a: https://h/a?REDACTED"), "see hf://o/n@v1/a: https://h/a?REDACTED")
}
