// Package mirror maintains one git repository for each mirrored wiki page. It syncs a repository from the wiki's API,
// imports XML exports into it, rewrites its history when the wiki hides content, and pushes it to a forge.
//
// Start with [Manager]. A sync is one call of [Manager.PlanSync], then calls of [Manager.SyncChunk] until all revisions
// are committed, and optionally calls of [Manager.Push]. A full sync compares the page's entire revision list with
// the repository. An incremental sync lists only the revisions that are newer than the last commit.
//
// The repository is the source of truth. Each operation derives its remaining work from the repository,
// so it may run twice or be killed at any point.
package mirror
