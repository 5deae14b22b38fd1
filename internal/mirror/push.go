package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxCommitsPerPush limits the size of one push, which go-git holds in memory.
	maxCommitsPerPush = 50_000
	// revertSearchDepth is how many of the remote repository's last commits are searched for texts that a revert has restored.
	// A push omits those texts.
	revertSearchDepth = 20
)

// ErrNoForge is returned for a push if no forge is configured.
var ErrNoForge = errors.New("no forge is configured; add github: or remote: to the configuration file")

// Push updates a mirror's remote repository to progress.Head. If the sync has no chunks left, Push also ends it in the catalog.
// If the forge's rate limit prevents the push, Push returns the delay in the result's Wait, and no error.
func (m *Manager) Push(ctx context.Context, key wiki.PageKey, progress payload.Progress) (payload.PushResult, error) {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return payload.PushResult{}, err
	}
	defer s.close()
	unlockRemote, err := m.lockRemote(ctx, key)
	if err != nil {
		return payload.PushResult{}, err
	}
	defer unlockRemote()
	p, err := s.newPusher(ctx)
	if err != nil {
		return payload.PushResult{}, err
	}
	if progress.Head != "" && progress.Head != formatHead(p.localHead) {
		// An import may have added content that the wiki does not show.
		return payload.PushResult{}, ErrOutdated
	}
	p.isReconciled = progress.Head != "" && !progress.ListedAt.IsZero()
	hasMoreChunks := progress.RevisionListID != ""

	done, err := p.updateRemote(ctx)
	if limit, isRateLimit := errors.AsType[*forge.RateLimitError](err); isRateLimit {
		result := payload.PushResult{Wait: limit.RetryAfter}
		if hasMoreChunks {
			return result, nil // The sync fetches more text instead of waiting.
		}
		retryAt := time.Now().Add(limit.RetryAfter).UTC().Format("15:04:05 MST")
		return result, m.catalog.RecordWaitReason(ctx, key, fmt.Sprintf("waiting for %s's rate limit until %s", limit.Host, retryAt))
	}
	if err == nil && done && !hasMoreChunks {
		err = p.recordFinalPush(ctx, progress)
	}
	return payload.PushResult{Done: done}, err
}

// GetRemote returns the repository of the mirror row on f, and whether it has been created.
// If it has not, the result describes the repository that a push would create.
func GetRemote(f forge.Forge, row catalog.Mirror) (remote catalog.Remote, exists bool) {
	if planned := f.PlanRepository(row.Name); planned.Forge != row.Remote.Forge {
		return catalog.Remote{Repository: planned}, false
	}
	return row.Remote, true
}

// pusher holds the state of one attempt to update a mirror's remote repository.
type pusher struct {
	*session
	// row is the mirror's row at the start of the attempt.
	row catalog.Mirror
	// remote is the current state of the remote repository. saveRemote writes it to the catalog.
	remote catalog.Remote
	// isKnownRemote is set if an earlier push has confirmed that the remote repository belongs to this page.
	isKnownRemote bool
	localHead     plumbing.Hash
	// isReconciled is set if a full sync has just produced main, which may then replace any other history of the page.
	isReconciled bool
}

func (s *session) newPusher(ctx context.Context) (*pusher, error) {
	if s.forge == nil {
		return nil, ErrNoForge
	}
	row, err := s.catalog.GetMirror(ctx, s.key)
	if err != nil {
		return nil, err
	}
	localHead, err := s.repo.ReadRef(repo.Main)
	if err != nil {
		return nil, err
	}
	remote, exists := GetRemote(s.forge, row)
	return &pusher{session: s, row: row, remote: remote, isKnownRemote: exists, localHead: localHead}, nil
}

func (p *pusher) buildMetadata() forge.Metadata {
	return forge.Metadata{
		Description: fmt.Sprintf("The history of “%s” on %s, one commit for each revision", p.row.Title, p.key.Wiki.Host()),
		Homepage:    p.key.URL(),
		Private:     !p.row.IsPublic(),
		IsVerified:  p.isKnownRemote,
	}
}

// saveRemote writes p.remote to the catalog. It ignores the cancellation of ctx, because the forge has already been changed.
func (p *pusher) saveRemote(ctx context.Context) error {
	return p.catalog.SaveRemote(context.WithoutCancel(ctx), p.key, p.remote)
}

// saveEmptyRemote records that the remote repository has none of the mirror's commits.
func (p *pusher) saveEmptyRemote(ctx context.Context) error {
	p.remote.Head, p.remote.CommonCommitCount = "", 0
	return p.saveRemote(ctx)
}

// recordFinalPush marks the remote repository as current, and ends the sync unless a withdrawal has already ended it.
func (p *pusher) recordFinalPush(ctx context.Context, progress payload.Progress) error {
	if !p.row.Remote.OutdatedSince.IsZero() {
		if err := p.catalog.MarkRemoteCurrent(ctx, p.key); err != nil {
			return err
		}
	}
	if progress.Withdrawn != "" {
		return nil
	}
	state := catalog.Current
	if p.row.API == "" {
		state = catalog.Imported
	}
	return p.catalog.EndSync(ctx, p.key, state, "", progress.SubmissionCutoff)
}

// updateRemote creates the remote repository if necessary, pushes to it and sets its visibility. It makes the repository
// private before the push and public only after it, so that private content is never exposed in between.
// done is false if commits remain to be pushed.
func (p *pusher) updateRemote(ctx context.Context) (done bool, err error) {
	if !p.isKnownRemote && (p.row.State == catalog.Withdrawn || p.localHead.IsZero()) {
		return true, nil
	}
	var created bool
	p.remote.Repository, created, err = p.forge.PrepareRepository(ctx, p.remote.Repository, p.buildMetadata())
	if created {
		p.remote.Head, p.remote.CommonCommitCount = "", 0
	}
	if errors.Is(err, forge.ErrCannotMakePrivate) {
		if p.isKnownRemote {
			return true, p.pushTombstone(ctx)
		}
		if p.row.IsWithheld() && (p.row.AnonymouslyReadable || p.row.Published) {
			// Save the remote repository, so that the sync that makes the mirror public again also pushes it.
			return true, p.saveRemote(ctx)
		}
	}
	if err != nil {
		return false, err
	}
	if p.isKnownRemote {
		if err := p.saveRemote(ctx); err != nil || p.localHead.IsZero() {
			return true, err
		}
	}
	done, err = p.pushCommits(ctx)
	if err != nil || !done || !p.remote.Private {
		return done, err
	}
	// Read the row again, because a visibility change may have been reported during the push.
	if currentRow, err := p.catalog.GetMirror(ctx, p.key); err != nil || !currentRow.IsPublic() {
		return true, err
	}
	if err := p.forge.MakePublic(ctx, p.remote.Repository); err != nil {
		return false, err
	}
	p.remote.Private = false
	return true, p.saveRemote(ctx)
}

// pushCommits pushes up to maxCommitsPerPush of the commits that the remote repository lacks. done is false if more remain.
func (p *pusher) pushCommits(ctx context.Context) (done bool, err error) {
	connection, err := p.forge.Connect(ctx, p.remote.Repository)
	if err != nil {
		return false, err
	}
	defer connection.Close()
	remoteHead, err := connection.GetHead(ctx)
	if errors.Is(err, forge.ErrNoRepository) && p.isKnownRemote {
		// The repository has been deleted on the forge, so create it again.
		p.isKnownRemote = false
		return p.updateRemote(ctx)
	}
	if err != nil {
		return false, err
	}
	missing, common, err := p.findMissingCommits(ctx, connection, remoteHead)
	if err != nil {
		return false, err
	}
	// findMissingCommits has confirmed that the repository belongs to this page, so it can now be saved.
	if err := p.saveRemote(ctx); err != nil {
		return false, err
	}
	newHead := p.localHead
	remainingCount := max(0, len(missing)-maxCommitsPerPush)
	if remainingCount > 0 {
		missing = missing[:maxCommitsPerPush]
		newHead = missing.Head()
	}
	if remoteHead != newHead {
		if err := p.sendPack(ctx, connection, remoteHead, newHead, missing, common); err != nil {
			return false, err
		}
	}
	p.remote.Head = newHead.String()
	p.remote.CommonCommitCount = p.row.Commits - remainingCount
	return remainingCount == 0, p.saveRemote(ctx)
}

// sendPack moves the remote branch from oldHead to newHead. It sends the objects of missing that common does not have.
func (p *pusher) sendPack(
	ctx context.Context, connection *forge.Connection, oldHead, newHead plumbing.Hash, missing, common repo.Log,
) error {
	delay, err := p.dir.Coordinator.ReserveToken(ctx, "push "+p.key.String(), p.forge.GetMinPushInterval())
	if err != nil {
		return err
	}
	// The minimum push interval is only a recommendation, so it must not delay a push that erases hidden content.
	if delay > 0 && !p.row.Remote.IsExposed() {
		return forge.NewRateLimitError("GitHub", delay)
	}
	packFile, err := p.repo.BuildPack(missing, common)
	if err != nil {
		return err
	}
	defer packFile.Close()
	return connection.Push(ctx, oldHead, newHead, packFile)
}

// findMissingCommits returns the commits of main that the remote repository lacks, and some or all of the commits before them.
// It returns an error if the remote repository has a history that main must not replace.
func (p *pusher) findMissingCommits(
	ctx context.Context, connection *forge.Connection, remoteHead plumbing.Hash,
) (missing, common repo.Log, err error) {
	if remoteHead == p.localHead {
		return nil, nil, nil
	}
	isEmpty := isEmptyRemote(remoteHead)
	if !isEmpty && p.repo.Has(remoteHead) {
		missing, common, err = p.repo.ReadCommitsSince(remoteHead, revertSearchDepth)
		if err != nil || len(common) > 0 {
			return missing, common, err
		}
	}

	// The push is not a fast-forward from a commit on main.
	commonCount := 0
	switch {
	case isEmpty:
	case p.isKnownRemote && remoteHead.String() == p.remote.Head:
		// The remote repository has the history that was pushed before a rewrite.
		commonCount = p.remote.CommonCommitCount
	default:
		if err := p.checkIdentity(ctx, connection); err != nil {
			return nil, nil, err
		}
		if !p.isReconciled {
			return nil, nil, fmt.Errorf("%s has another version of this page's history; run wikiflow mirror --push to sync and replace it",
				p.remote.WebURL)
		}
	}
	log, err := p.readLog(repo.Main)
	if err != nil {
		return nil, nil, err
	}
	commonCount = min(commonCount, len(log))
	return log[commonCount:], log[:commonCount], nil
}

// pushTombstone replaces the remote history with one empty commit. It is the fallback for a forge that cannot
// delete a repository or make it private.
func (p *pusher) pushTombstone(ctx context.Context) error {
	connection, err := p.forge.Connect(ctx, p.remote.Repository)
	if err != nil {
		return err
	}
	defer connection.Close()
	remoteHead, err := connection.GetHead(ctx)
	if errors.Is(err, forge.ErrNoRepository) {
		return p.saveEmptyRemote(ctx)
	}
	if err != nil {
		return err
	}
	if isEmptyRemote(remoteHead) {
		return p.saveEmptyRemote(ctx)
	}
	if remoteHead.String() != p.remote.Head {
		if err := p.checkIdentity(ctx, connection); err != nil {
			return err
		}
	}
	tombstone, err := repo.NewTombstonePack(p.dir.TempDir)
	if err != nil {
		return err
	}
	defer tombstone.Close()
	if err := connection.Push(ctx, remoteHead, repo.TombstoneHash, tombstone); err != nil {
		return err
	}
	return p.saveEmptyRemote(ctx)
}

// deleteRemote deletes the remote repository, if there is one. If the forge does not support deletion, it pushes a tombstone.
func (p *pusher) deleteRemote(ctx context.Context) error {
	if !p.isKnownRemote {
		return nil
	}
	metadata := p.buildMetadata()
	// The forge checks the repository's homepage unless IsVerified is set. The homepage has the page ID at the time of
	// creation, so that check is skipped if the names differ, as they do after the page's ID has changed.
	metadata.IsVerified = p.remote.Name != p.row.Name
	err := p.forge.DeleteRepository(ctx, p.remote.Repository, metadata)
	if errors.Is(err, errors.ErrUnsupported) {
		return p.pushTombstone(ctx)
	}
	return err
}
