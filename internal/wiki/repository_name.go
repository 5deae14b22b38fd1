package wiki

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/gosimple/unidecode"
)

const (
	// maxRepositoryNameLength is GitHub's limit.
	maxRepositoryNameLength = 100
	maxHostLength           = 30
)

var (
	nonSlugCharacters = regexp.MustCompile(`[^a-z0-9]+`)
	nonHostCharacter  = regexp.MustCompile(`[^a-z0-9.]`)
)

// RepositoryName returns a name for the page's repository that is valid on every git host, such as "finch-en.wikipedia-11711".
// Its last two parts contain no hyphen and identify the page uniquely. The title is included only for readability.
func (p Page) RepositoryName() string {
	host := nonHostCharacter.ReplaceAllString(p.Wiki.Host(), "_")
	if IsWikimedia(p.Wiki.Host()) && len(host) <= maxHostLength {
		host = strings.TrimSuffix(host, ".org")
	} else {
		hash := sha256.Sum256([]byte(p.Wiki)) // The hash distinguishes wikis that share a host.
		host = fmt.Sprintf("%.*s_%x", maxHostLength, host, hash[:4])
	}
	suffix := fmt.Sprintf("-%s-%d", host, p.PageID)
	slug := nonSlugCharacters.ReplaceAllString(strings.ToLower(unidecode.Unidecode(p.Title)), "-")
	slug = strings.Trim(slug[:min(len(slug), maxRepositoryNameLength-len(suffix))], "-")
	if slug == "" {
		slug = "page"
	}
	return slug + suffix
}
