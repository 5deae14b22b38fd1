package forgetest

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

// RejectVisibilityChanges rejects the next count visibility changes, as GitHub does while an earlier one is in progress.
func (g *GitHub) RejectVisibilityChanges(count int) {
	g.apiMu.Lock()
	defer g.apiMu.Unlock()
	g.busyResponseCount = count
}

// EnablePushProtection rejects all pushes to the repository fullName, with the messages that GitHub sends when it detects a secret.
func (g *GitHub) EnablePushProtection(fullName string) (disable func()) {
	hookPath := filepath.Join(g.GetRepositoryPath(fullName), "hooks", "pre-receive")
	script := fmt.Sprintf(`#!/bin/sh
echo 'error: GH013: Repository rule violations found for refs/heads/main.'
echo '    - Push cannot contain secrets'
printf '%%0600d\n' 0
echo '       %s/%s/security/secret-scanning/unblock-secret/2gakJrAud'
exit 1
`, g.URL, fullName)
	require.NoError(g.tb, os.MkdirAll(filepath.Dir(hookPath), 0o700))
	require.NoError(g.tb, os.WriteFile(hookPath, []byte(script), 0o700))
	return func() { require.NoError(g.tb, os.Remove(hookPath)) }
}
