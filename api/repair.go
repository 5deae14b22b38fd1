package api

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror"
)

// repairAfterRequest returns middleware that starts a repair if a request has read a damaged repository. A repair reads
// the whole repository, so at most one starts for each repository within storageRetryDelay.
func repairAfterRequest(manager *mirror.Manager) gin.HandlerFunc {
	var recentRepairs sync.Map // The keys are repository directories.
	return func(c *gin.Context) {
		c.Next()
		if len(c.Errors) == 0 {
			return
		}
		damage, isDamage := errors.AsType[*repo.DamageError](c.Errors.Last())
		if !isDamage {
			return
		}
		if _, isRecent := recentRepairs.LoadOrStore(damage.Dir, nil); isRecent {
			return
		}
		go func() {
			if err := manager.RepairAfterError(context.Background(), damage); !errors.Is(err, mirror.ErrRepaired) {
				slog.Error("a request has read a damaged repository", "error", err)
			}
			time.AfterFunc(storageRetryDelay, func() { recentRepairs.Delete(damage.Dir) })
		}()
	}
}
