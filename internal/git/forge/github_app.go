package forge

import (
	"context"
	"crypto/rsa"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v60/github"

	"github.com/wikiflow/wikiflow/internal/config"
)

// GitHub rejects a JWT that, by its own clock, was issued in the future or expires in more than ten minutes.
// These values leave a margin for clock skew.
const (
	jwtBackdating = time.Minute
	jwtLifetime   = 5 * time.Minute
)

// gitHubApp holds the private key of a GitHub App, and caches the access token of its installation.
type gitHubApp struct {
	privateKey *rsa.PrivateKey

	mu                sync.Mutex
	installationToken *github.InstallationToken
}

func newGitHubApp(settings *config.GitHub) (*gitHubApp, error) {
	pem, err := os.ReadFile(settings.PrivateKeyFile)
	if err != nil {
		return nil, fmt.Errorf("github.privateKeyFile: %w", err)
	}
	privateKey, err := jwt.ParseRSAPrivateKeyFromPEM(pem)
	if err != nil {
		return nil, fmt.Errorf("github.privateKeyFile: %w", err)
	}
	return &gitHubApp{privateKey: privateKey}, nil
}

// getAccessToken returns the token for API and git requests: the personal access token,
// or an installation token of the App that stays valid for at least transferTimeout.
func (g *gitHub) getAccessToken(ctx context.Context) (string, error) {
	if g.app == nil {
		return string(g.Token), g.CheckCredentials()
	}
	g.app.mu.Lock()
	defer g.app.mu.Unlock()
	if time.Until(g.app.installationToken.GetExpiresAt().Time) <= transferTimeout {
		token, err := g.createInstallationToken(ctx)
		if err != nil {
			return "", err
		}
		g.app.installationToken = token
	}
	return g.app.installationToken.GetToken(), nil
}

// createInstallationToken authenticates as the App, and requests a token for its installation in the organization g.Owner.
func (g *gitHub) createInstallationToken(ctx context.Context) (token *github.InstallationToken, err error) {
	signedJWT, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(g.AppID, 10),
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-jwtBackdating)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(jwtLifetime)),
	}).SignedString(g.app.privateKey)
	if err != nil {
		return nil, err
	}
	err = g.callAPIWithToken(ctx, signedJWT, readRequest, func(client *github.Client) error {
		installation, _, err := client.Apps.FindOrganizationInstallation(ctx, g.Owner)
		if err != nil {
			return err
		}
		token, _, err = client.Apps.CreateInstallationToken(ctx, installation.GetID(), nil)
		return err
	})
	if hasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("the GitHub App %d is not installed in the organization %s", g.AppID, g.Owner)
	}
	return token, err
}
