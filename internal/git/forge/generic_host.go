package forge

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/wikiflow/wikiflow/internal/config"
)

// genericHost is the Forge for a git host that is configured with URL templates.
// It uses no API, so it cannot create or delete repositories, or change their visibility.
type genericHost struct{ *config.Remote }

// expandURL returns the URL of the repository called name.
func expandURL(template, name string) string {
	return strings.ReplaceAll(template, config.NamePlaceholder, name)
}

func (h genericHost) PlanRepository(name string) Repository {
	return Repository{Forge: h.URL, Name: name, CloneURL: expandURL(h.CloneURL, name), WebURL: expandURL(h.WebURL, name)}
}

func (h genericHost) Connect(_ context.Context, repository Repository) (*Connection, error) {
	url := expandURL(h.URL, repository.Name)
	if h.Username == "" {
		return newConnection(url, repository.WebURL, nil)
	}
	if err := h.CheckCredentials(); err != nil {
		return nil, err
	}
	return newConnection(url, repository.WebURL, &http.BasicAuth{Username: h.Username, Password: string(h.Password)})
}

func (h genericHost) PrepareRepository(_ context.Context, repository Repository, metadata Metadata) (_ Repository, created bool, _ error) {
	if metadata.Private && !h.Private {
		return repository, false, ErrCannotMakePrivate
	}
	repository.Private = repository.Private || metadata.Private
	return repository, false, nil
}

func (h genericHost) MakePrivate(context.Context, Repository) error {
	if !h.Private {
		return ErrCannotMakePrivate
	}
	return nil
}

func (h genericHost) SupportsPrivate() bool { return h.Private }

func (genericHost) MakePublic(context.Context, Repository) error { return nil }
func (genericHost) DeleteRepository(context.Context, Repository, Metadata) error {
	return errors.ErrUnsupported
}
func (genericHost) GetMinPushInterval() time.Duration { return 0 }
