package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/google/go-github/v60/github"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
)

const (
	// minPushInterval implements GitHub's recommended limit of six pushes per minute for each repository.
	minPushInterval = 10 * time.Second
	// maxDescriptionRunes is GitHub's limit for the description of a repository.
	maxDescriptionRunes = 350
	// maxBMPRune is the last code point of Unicode's Basic Multilingual Plane.
	maxBMPRune = 0xFFFF
)

// gitHub is the Forge for github.com and GitHub Enterprise Server.
type gitHub struct {
	*config.GitHub
	coordinator *coordination.Coordinator
	// app is nil if a personal access token is configured.
	app *gitHubApp
}

func newGitHub(settings *config.GitHub, coordinator *coordination.Coordinator) (_ Forge, err error) {
	g := &gitHub{GitHub: settings, coordinator: coordinator}
	if settings.AppID != 0 {
		g.app, err = newGitHubApp(settings)
	}
	return g, err
}

func (g *gitHub) GetMinPushInterval() time.Duration { return minPushInterval }
func (g *gitHub) SupportsPrivate() bool             { return true }

func (g *gitHub) PlanRepository(name string) Repository {
	ownerURL := g.URL + "/" + g.Owner
	webURL := ownerURL + "/" + name
	return Repository{Forge: strings.ToLower(ownerURL), Name: name, WebURL: webURL, CloneURL: webURL + ".git"}
}

func (g *gitHub) Connect(ctx context.Context, repository Repository) (*Connection, error) {
	token, err := g.getAccessToken(ctx)
	if err != nil {
		return nil, err
	}
	auth := &githttp.BasicAuth{Username: "x-access-token", Password: token}
	return newConnection(g.PlanRepository(repository.Name).CloneURL, repository.WebURL, auth)
}

// PrepareRepository is idempotent: a retry finds the repository that an earlier attempt has created.
func (g *gitHub) PrepareRepository(ctx context.Context, repository Repository, metadata Metadata) (_ Repository, created bool, _ error) {
	// A private repository is checked on every call, because someone may have made it public on GitHub.
	if metadata.IsVerified && !metadata.Private {
		return repository, false, nil
	}
	remote, err := g.getRepository(ctx, repository.Name, metadata)
	if hasStatus(err, http.StatusNotFound) {
		created = true
		repository.Private = metadata.Private
		remote, err = g.createRepository(ctx, repository.Name, metadata)
	}
	if err != nil {
		return repository, false, err
	}
	repository.Name = remote.GetName()
	repository.WebURL = remote.GetHTMLURL()
	repository.CloneURL = remote.GetCloneURL()
	repository.Private = repository.Private || metadata.Private
	if metadata.Private && !remote.GetPrivate() {
		err = g.setPrivate(ctx, repository.Name, true)
	}
	return repository, created, err
}

// getRepository returns the repository called name, or ErrUnrelatedRepository if it is not the mirror that metadata describes.
func (g *gitHub) getRepository(ctx context.Context, name string, metadata Metadata) (remote *github.Repository, err error) {
	err = g.callAPI(ctx, readRequest, func(client *github.Client) (err error) {
		remote, _, err = client.Repositories.Get(ctx, g.Owner, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	// GitHub redirects the request for a repository that has been transferred to another owner.
	isTransferred := !strings.EqualFold(remote.GetOwner().GetLogin(), g.Owner)
	isOtherPage := !metadata.IsVerified && remote.GetHomepage() != metadata.Homepage
	if isTransferred || isOtherPage {
		return nil, fmt.Errorf("%s %w", g.PlanRepository(name).WebURL, ErrUnrelatedRepository)
	}
	return remote, nil
}

func (g *gitHub) createRepository(ctx context.Context, name string, metadata Metadata) (created *github.Repository, err error) {
	organization, err := g.getOrganization(ctx)
	if err != nil {
		return nil, err
	}
	err = g.callAPI(ctx, writeRequest, func(client *github.Client) (err error) {
		created, _, err = client.Repositories.Create(ctx, organization, &github.Repository{
			Name:        &name,
			Description: new(sanitizeDescription(metadata.Description)),
			Homepage:    &metadata.Homepage,
			Private:     &metadata.Private,
			HasIssues:   new(false),
			HasWiki:     new(false),
			HasProjects: new(false),
		})
		return err
	})
	if hasStatus(err, http.StatusUnprocessableEntity) && strings.Contains(err.Error(), "already exists") {
		return nil, fmt.Errorf("%s exists, but the configured credentials cannot read it; grant them access to all repositories of %s",
			g.PlanRepository(name).WebURL, g.Owner)
	}
	return created, err
}

// sanitizeDescription truncates description to maxDescriptionRunes, and replaces the characters that GitHub rejects:
// control characters and those outside the Basic Multilingual Plane.
func sanitizeDescription(description string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r > maxBMPRune {
			return unicode.ReplacementChar
		}
		return r
	}, fmt.Sprintf("%.*s", maxDescriptionRunes, description))
}

// getOrganization returns the organization argument for creating a repository: g.Owner if that is an organization,
// or an empty string if it is the authenticated user. Any other user is an error.
func (g *gitHub) getOrganization(ctx context.Context) (string, error) {
	var isOrganization bool
	var authenticatedUser *github.User
	err := g.callAPI(ctx, readRequest, func(client *github.Client) error {
		owner, _, err := client.Users.Get(ctx, g.Owner)
		if err != nil {
			return err
		}
		isOrganization = owner.GetType() == "Organization"
		if !isOrganization && g.app == nil {
			authenticatedUser, _, err = client.Users.Get(ctx, "")
		}
		return err
	})
	switch {
	case err != nil:
		return "", err
	case isOrganization:
		return g.Owner, nil
	case !strings.EqualFold(authenticatedUser.GetLogin(), g.Owner):
		return "", fmt.Errorf("only a token of the user %s can create repositories in that account; "+
			"a GitHub App requires github.owner to be an organization", g.Owner)
	}
	return "", nil
}

func (g *gitHub) MakePrivate(ctx context.Context, repository Repository) error {
	remote, err := g.getRepository(ctx, repository.Name, Metadata{IsVerified: true})
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	if err != nil || remote.GetPrivate() {
		return err
	}
	return g.setPrivate(ctx, remote.GetName(), true)
}

func (g *gitHub) MakePublic(ctx context.Context, repository Repository) error {
	return g.setPrivate(ctx, repository.Name, false)
}

func (g *gitHub) setPrivate(ctx context.Context, name string, private bool) error {
	err := g.callAPI(ctx, writeRequest, func(client *github.Client) error {
		_, _, err := client.Repositories.Edit(ctx, g.Owner, name, &github.Repository{Private: &private})
		return err
	})
	// An earlier attempt may have succeeded although its response was lost.
	if hasStatus(err, http.StatusUnprocessableEntity) && strings.Contains(err.Error(), "Visibility is already") {
		return nil
	}
	return err
}

func (g *gitHub) DeleteRepository(ctx context.Context, repository Repository, metadata Metadata) error {
	_, err := g.getRepository(ctx, repository.Name, metadata)
	if err == nil {
		err = g.callAPI(ctx, writeRequest, func(client *github.Client) error {
			_, err := client.Repositories.Delete(ctx, g.Owner, repository.Name)
			return err
		})
	}
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}
