package mirror

import (
	"context"
	"os"

	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// Comparing the store with a million repositories takes seconds, which is too slow for every start. Each process
// therefore writes the name of the store's newest mirror to a checkpoint file when it exits. If the store's newest
// mirror differs from the checkpoint at the next start, the store may be an older copy.

func (r catalogRecovery) getCheckpointPath() string { return r.dir.GetStatePath("newest-mirror") }

// needsRecovery reports whether the store may lack mirrors that have a repository.
func (r catalogRecovery) needsRecovery(ctx context.Context) (bool, error) {
	newestName, err := r.catalog.GetNewestMirrorName(ctx)
	if err != nil || newestName == "" {
		return true, err
	}
	liveCount, deadCount, err := r.dir.CountOtherProcesses()
	if err != nil || liveCount > 0 {
		return false, err // The first of the running processes has already made the comparison.
	}
	// A process that was killed has not updated the checkpoint.
	checkpoint, err := os.ReadFile(r.getCheckpointPath())
	return deadCount > 0 || err != nil || string(checkpoint) != newestName, nil
}

// saveCheckpoint ignores errors, because a missing or outdated checkpoint only causes a comparison.
func (r catalogRecovery) saveCheckpoint() {
	newestName, err := r.catalog.GetNewestMirrorName(context.Background())
	if err != nil {
		_ = os.Remove(r.getCheckpointPath())
		return
	}
	if saved, _ := os.ReadFile(r.getCheckpointPath()); string(saved) != newestName {
		_ = atomicfile.Replace(r.getCheckpointPath(), r.dir.TempDir, []byte(newestName))
	}
}
