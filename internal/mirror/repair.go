package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// A damaged repository is rebuilt from its own readable objects, then from the forge, then from the wiki. It stays
// unchanged until the replacement is complete and is then replaced, so no second copy remains from which hidden text
// would have to be erased.

// DamageError is returned for a mirror whose repository is damaged and has not been rebuilt.
type DamageError struct {
	mirror catalog.Mirror
	damage *repo.DamageError
	// rebuildErr is set if a rebuild from the wiki has failed permanently.
	rebuildErr error
}

// IsRebuiltBySync reports whether the mirror's next sync is expected to rebuild the repository.
func (e *DamageError) IsRebuiltBySync() bool {
	return e.rebuildErr == nil && e.mirror.API != "" && e.mirror.State != catalog.Withdrawn
}

func (e *DamageError) Error() string {
	message := fmt.Sprintf("cannot read the mirror %s: %v", e.mirror.Name, e.damage.Cause)
	syncCommand := fmt.Sprintf("wikiflow mirror '%s'", e.mirror.URL())
	switch {
	case e.IsRebuiltBySync():
		return message + "; rebuild it from the wiki with " + syncCommand
	case e.rebuildErr != nil:
		message += "; " + e.rebuildErr.Error()
	default:
		message += "; if the wiki has the page, rebuild it with " + syncCommand
	}
	return fmt.Sprintf("%s; nothing in %s has been deleted: restore that directory from a backup, or copy it elsewhere, "+
		"run wikiflow mirrors remove %s, and import or mirror the page again", message, e.damage.Dir, e.mirror.Name)
}

// ErrRepaired is returned by an operation that failed because of damage that has since been repaired. The caller should
// retry it.
var ErrRepaired = errors.New("was damaged and has been rebuilt with the same commits; repeat the command or request")

// RepairAfterError handles err, the error of an operation that has read a mirror. If err reports damage, it rebuilds the
// repository if that is possible without the wiki, and returns ErrRepaired or a [DamageError]. It returns any other
// error unchanged.
func (m *Manager) RepairAfterError(ctx context.Context, err error) error {
	damage, isDamage := errors.AsType[*repo.DamageError](err)
	if !isDamage {
		return err
	}
	key, isMirror := m.dir.ParseRepoPath(damage.Dir)
	if !isMirror {
		return err
	}
	if err := m.verifyAndRepair(ctx, key); err != nil {
		return err
	}
	row, err := m.getMirrorOrPlaceholder(ctx, key)
	if err != nil {
		return err
	}
	return fmt.Errorf("the mirror %s %w", row.Name, ErrRepaired)
}

// getMirrorOrPlaceholder returns a mirror's row, or a placeholder if an import was killed before it inserted one.
func (m *Manager) getMirrorOrPlaceholder(ctx context.Context, key wiki.PageKey) (catalog.Mirror, error) {
	row, err := m.catalog.GetMirror(ctx, key)
	if errors.Is(err, db.ErrNotFound) {
		return catalog.Mirror{PageKey: key, Name: key.String()}, nil
	}
	return row, err
}

// verifyAndRepair verifies a mirror's repository, and rebuilds it if that is possible without the wiki.
func (m *Manager) verifyAndRepair(ctx context.Context, key wiki.PageKey) error {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return err
	}
	defer s.close()
	return s.repairWithoutWiki(ctx, s.verifyRepo())
}

func (s *session) verifyRepo() error {
	cachedLog, _ := s.logCache.Get(logCacheKey{PageKey: s.key})
	return s.repo.Verify(cachedLog)
}

// openSessionForSync is like openSessionWithMain, but leaves s.main empty if the branch is damaged. The sync is then a
// full sync, which calls verifyOrRebuild.
func (m *Manager) openSessionForSync(ctx context.Context, key wiki.PageKey) (*session, error) {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := s.readMain(); err != nil && !s.repo.IsDamaged() {
		s.close()
		return nil, err
	}
	return s, nil
}

// repairWithoutWiki rebuilds the repository from its readable objects and the forge if err is a repo.DamageError. If
// they are insufficient, it returns a DamageError. It returns any other err unchanged.
func (s *session) repairWithoutWiki(ctx context.Context, err error) error {
	damage, isDamage := errors.AsType[*repo.DamageError](err)
	if !isDamage {
		return err
	}
	row, salvage, err := s.salvageObjects(ctx)
	if err != nil {
		return fmt.Errorf("rebuild the damaged mirror %s: %w", row.Name, err)
	}
	if salvage.IsComplete() {
		return s.rebuildRepo(ctx, row, damage, salvage, repo.Upstream{Page: row.Page})
	}
	unrepaired := &DamageError{mirror: row, damage: damage}
	if s.QueueRebuilds && unrepaired.IsRebuiltBySync() {
		if err := s.catalog.QueueBackgroundSync(ctx, s.key, true); err != nil {
			return err
		}
	}
	return unrepaired
}

// verifyOrRebuild verifies the repository before a full sync, and rebuilds it if it is damaged.
func (s *session) verifyOrRebuild(ctx context.Context, client *mediawiki.Client, target wiki.SyncTarget) error {
	err := s.verifyRepo()
	damage, isDamage := errors.AsType[*repo.DamageError](err)
	if !isDamage {
		return err
	}
	row, salvage, err := s.salvageObjects(ctx)
	if err != nil {
		return fmt.Errorf("rebuild the damaged mirror %s: %w", row.Name, err)
	}
	upstream := repo.Upstream{Page: target.Page}
	if !salvage.IsComplete() {
		history, err := client.ListRevisions(ctx, target.PageID, func(int) {})
		if isPageInaccessible(err) {
			damageErr := &DamageError{mirror: row, damage: damage, rebuildErr: err}
			slog.Warn(damageErr.Error())
		}
		if err != nil {
			return err
		}
		upstream.Revisions = history.Revisions
		upstream.Titles = listOriginalTitles(row, history.Title, history.Revisions)
		upstream.FetchSlots = newSlotFetcher(ctx, client, target.PageID, history.Revisions, salvage)
	}
	err = s.rebuildRepo(ctx, row, damage, salvage, upstream)
	if errors.Is(err, repo.ErrWouldLoseText) {
		// The mirror can no longer be synced, so it could keep content that the wiki hides. Attempt both ways of making it private.
		unverifyErr := s.catalog.MarkUnverified(ctx, s.key)
		unpublishErr := s.catalog.SetPublished(ctx, s.key, false)
		if catalogErr := cmp.Or(unverifyErr, unpublishErr); catalogErr != nil {
			return catalogErr
		}
		return &DamageError{mirror: row, damage: damage, rebuildErr: err}
	}
	return translateChangedError(err)
}

// salvageObjects collects the readable objects of the repository, and adds those of the remote repository if any are
// missing. It also returns the mirror's row.
func (s *session) salvageObjects(ctx context.Context) (row catalog.Mirror, _ *repo.Salvage, err error) {
	if row, err = s.getMirrorOrPlaceholder(ctx, s.key); err != nil {
		return row, nil, err
	}
	salvage, err := s.repo.Salvage(plumbing.NewHash(row.Head))
	if err != nil || salvage.IsComplete() || s.forge == nil {
		return row, salvage, err
	}
	remote, exists := GetRemote(s.forge, row)
	if !exists {
		return row, salvage, nil
	}
	connection, err := s.forge.Connect(ctx, remote.Repository)
	if err != nil {
		return row, nil, err
	}
	defer connection.Close()
	remoteHead, err := connection.GetHead(ctx)
	// Use only a remote history that this mirror has pushed.
	if err != nil || remoteHead.String() != remote.Head {
		return row, salvage, ignoreNoRepository(err)
	}
	return row, salvage, s.withFetchedRepo(ctx, connection, fetchFullHistory, salvage.AddRepo)
}

// rebuildRepo replaces the repository's content and sets s.main. If the head changes, it records a rewrite.
func (s *session) rebuildRepo(
	ctx context.Context, row catalog.Mirror, damage *repo.DamageError, salvage *repo.Salvage, upstream repo.Upstream,
) error {
	rebuilt, err := salvage.Rebuild(upstream)
	if err != nil {
		return err
	}
	defer rebuilt.Discard()
	head := rebuilt.Log.Head()
	if head.String() != row.Head {
		if err := s.catalog.MarkUnverified(ctx, s.key); err != nil {
			return err
		}
	}
	if head != salvage.Head && !salvage.Head.IsZero() {
		rewrite := payload.Rewrite{Reason: "rebuilt after damage", OldHead: salvage.Head.String(), NewHead: head.String()}
		// The rebuilt history omits what the wiki hides, but the remote repository may still have it.
		if err := s.catalog.MarkRemoteOutdated(ctx, s.key); err != nil {
			return err
		}
		if err := s.catalog.BeginRewrite(ctx, s.key, rewrite, 0, nil); err != nil {
			return err
		}
		if err := os.RemoveAll(repo.GetHistoryIndexPath(s.repo.Dir())); err != nil {
			return err
		}
	}
	if err := rebuilt.Install(); err != nil {
		return err
	}
	s.main = rebuilt.Log
	s.cacheLog(repo.Main, s.main)
	s.cacheLog(repo.Draft, nil)
	slog.Warn("a damaged repository has been rebuilt; check the disk", "mirror", row.Name, "damage", damage.Cause)
	if head.String() == row.Head {
		return nil
	}
	return s.catalog.RecordContents(ctx, s.key, summarizeLog(s.main).toContents(), false)
}

var wikiLinkPattern = regexp.MustCompile(`\[\[([^\]|]+)`)

// listOriginalTitles returns the titles that the page may have had at its first sync. The mirror's name was derived
// from that title, and the edit summary of a later move links to it.
func listOriginalTitles(row catalog.Mirror, currentTitle string, revisions []wiki.Revision) []string {
	titles := []string{currentTitle, row.Title}
	for _, revision := range revisions {
		for _, link := range wikiLinkPattern.FindAllStringSubmatch(revision.Comment, -1) {
			titles = append(titles, link[1])
		}
	}
	return slices.DeleteFunc(titles, func(title string) bool {
		return wiki.Page{PageKey: row.PageKey, Title: title}.RepositoryName() != row.Name
	})
}

// newSlotFetcher returns a function for repo.Upstream.FetchSlots. Each request also prefetches the following revisions
// whose texts salvage lacks.
func newSlotFetcher(
	ctx context.Context, client *mediawiki.Client, pageID int64, revisions []wiki.Revision, salvage *repo.Salvage,
) func(int) ([]wiki.Slot, error) {
	var fetched map[int64][]wiki.Slot
	return func(index int) (_ []wiki.Slot, err error) {
		if slots, found := fetched[revisions[index].ID]; found {
			return slots, nil
		}
		batch := []wiki.Revision{revisions[index]}
		for _, revision := range revisions[index+1:] {
			if len(batch) == mediawiki.MaxBatchRevisions {
				break
			}
			if !salvage.HasTexts(revision) {
				batch = append(batch, revision)
			}
		}
		if fetched, err = client.FetchTexts(ctx, pageID, mediawiki.TakeNextBatch(batch)); err != nil {
			return nil, err
		}
		return fetched[revisions[index].ID], nil
	}
}
