package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Gitea is a real Gitea server, configured so that a push to a new name creates a public repository.
type Gitea struct{ URL string }

const giteaPassword = "a-password-for-one-test"

// StartGitea starts Gitea with a SQLite database, and stops it when the test ends.
func StartGitea(tb testing.TB) Gitea {
	tb.Helper()
	program := RequireProgram(tb, "gitea", "install the conda-forge package gitea")
	dir := tb.TempDir()
	port := FindFreePort(tb)
	g := Gitea{URL: "http://127.0.0.1:" + port}
	configPath := WriteTempFile(tb, "app.ini", fmt.Sprintf(`I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
ROOT_URL = %s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %s
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
ENABLE_PUSH_CREATE_USER = true
DEFAULT_PUSH_CREATE_PRIVATE = false
[git.config]
receive.fsckObjects = true
[cron.update_checker]
ENABLED = false
`, port, g.URL, filepath.Join(dir, "gitea.db")))
	newCommand := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(tb.Context(), program, append([]string{"--config", configPath, "--work-path", dir}, args...)...)
		command.Env = append(os.Environ(), "HOME="+dir)
		return command
	}
	runCommand(tb, newCommand("migrate"))
	runCommand(tb, newCommand("admin", "user", "create",
		"--username", "mirrors", "--password", giteaPassword, "--email", "mirrors@example.org", "--must-change-password=false"))
	startServer(tb, newCommand("web"), "127.0.0.1:"+port, syscall.SIGKILL)
	return g
}

// BuildConfig returns the configuration that makes this server wikiflow's git remote.
func (g Gitea) BuildConfig() string {
	return fmt.Sprintf("remote: {url: '%s/mirrors/{name}.git', username: mirrors, password: %s}\n", g.URL, giteaPassword)
}
