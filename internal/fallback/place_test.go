package fallback

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"waitgate/internal/secret"
	"waitgate/internal/testserver"
)

const missing = "(no file)"

func render(t *testing.T, spec Spec, existing string) *File {
	t.Helper()
	spec.Path = filepath.Join(t.TempDir(), "auth.json")
	if existing != missing {
		testserver.WriteFile(t, filepath.Dir(spec.Path), "auth.json", existing)
	}
	file, err := spec.Render(new(secret.Set))
	testserver.Must(t, err)
	return file
}

func TestWhatMayBeReplaced(t *testing.T) {
	plain := Spec{Content: source{text: "spare\r\n"}}
	nats := Spec{NATSAuth: &natsAuth{Users: []natsUser{{User: "u", Password: secret.Literal("p")}}}}
	never, always := plain, plain
	never.Overwrite, always.Overwrite = OverwriteNever, OverwriteAlways
	for _, test := range []struct {
		spec     Spec
		want     Outcome
		existing []string
	}{
		{plain, Written, []string{missing, "", " \r\n", "{}", "[]\n", "{\n}", "\ufeff{}"}},
		{plain, Kept, []string{"real", "null", "{", `{"a":1}`, "{}{}", "\x00", "# note", boshPlaceholder, `{"authorization":{}}`}},
		{plain, AlreadyThere, []string{"spare\r\n"}},
		{nats, Written, []string{missing, "{}", boshPlaceholder + "\n", `{"authorization":{}}`, `{"authorization": {"users": [ ]}}`, "authorization {\n users = []\n}"}},
		{nats, Kept, []string{
			`{"authorization":{"users":[{"user":"CN=a"}]}}`, "authorization { users = [{user: a, password: b}] }", `{"authorization":{"users":[{"us`,
			"{authorization: {token: other}}", `{"authorization":{"token":"f0oBar"}}`, `{"authorization":{"users":[]},"accounts":{}}`, "include users.conf",
		}},
		{never, Written, []string{missing}},
		{never, KeptEmpty, []string{"", "{}"}},
		{never, Kept, []string{"real"}},
		{always, Written, []string{missing, "", "real"}},
	} {
		for _, existing := range test.existing {
			synctest.Test(t, func(t *testing.T) {
				file := render(t, test.spec, existing)
				got, err := file.Place(t.Context())
				wantContent, wantBackup := existing, ""
				if test.want == Written {
					wantContent = string(file.content)
				}
				if test.want == Written && existing != missing {
					wantBackup = existing
				}
				backup, _ := os.ReadFile(file.Path + BackupSuffix)
				if content := testserver.ReadFile(t, file.Path); got != test.want || err != nil || content != wantContent || string(backup) != wantBackup {
					t.Errorf("over %q with overwrite %q: outcome %d, %v, content %q, backup %q", existing, test.spec.Overwrite, got, err, content, backup)
				}
			})
		}
	}
}

func TestABlankFileMustStayBlankForASecond(t *testing.T) {
	for _, test := range []struct {
		writtenAt time.Duration
		content   string
		want      Outcome
		takes     time.Duration
	}{
		{time.Hour, "", Written, 1010 * time.Millisecond},
		{900 * time.Millisecond, "users", Kept, 1010 * time.Millisecond},
		{900 * time.Millisecond, " ", Written, 2020 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			file, start := render(t, Spec{Content: source{text: "spare"}}, ""), time.Now()
			defer time.AfterFunc(test.writtenAt, func() { _ = os.WriteFile(file.Path, []byte(test.content), 0o600) }).Stop()
			if got, err := file.Place(t.Context()); got != test.want || err != nil || (time.Since(start)-test.takes).Abs() > 10*time.Millisecond {
				t.Errorf("%+v: outcome %d, %v, after %s", test, got, err, time.Since(start))
			}
		})
	}
}
