package repo

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ErrForeignCommit is returned for a commit that wikiflow did not write. Its text continues a message that starts with
// the commit's hash.
var ErrForeignCommit = errors.New("was not created from a wiki revision")

const (
	emailDomain    = "@wiki.invalid"
	idTrailer      = "Revision-Id: "
	minorTrailer   = "Minor: true"
	missingTrailer = "Missing: text"
	hiddenTrailer  = "Hidden: "
)

// visibilityFlagNames has the name of each bit of wiki.VisibilityFlags in the Hidden trailer, lowest bit first.
var visibilityFlagNames = [...]string{"text", "user", "comment"}

// newCommit returns the go-git commit for r, which must be canonical. parent is zero for the first commit.
func newCommit(r Revision, tree, parent plumbing.Hash) *object.Commit {
	editor := object.Signature{Name: r.User, Email: formatEmail(r.User), When: time.Unix(r.Time, 0).UTC()}
	commit := &object.Commit{Author: editor, Committer: editor, TreeHash: tree, Message: formatMessage(r)}
	if !parent.IsZero() {
		commit.ParentHashes = []plumbing.Hash{parent}
	}
	return commit
}

// formatEmail returns a synthetic email address for user, because git tools group commits by author email.
func formatEmail(user string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' || r > unicode.MaxLatin1 && !unicode.IsSpace(r) {
			return r
		}
		return '_'
	}, user) + emailDomain
}

func formatMessage(r Revision) string {
	var message strings.Builder
	message.Grow(len(r.Comment) + 64)
	// Git ignores the trailers after a line that looks like the start of a patch or a scissors line. A leading space
	// prevents that.
	if strings.HasPrefix(strings.TrimPrefix(r.Comment, "# "), "---") {
		message.WriteByte(' ')
	}
	message.WriteString(r.Comment)
	message.WriteString("\n\n" + idTrailer)
	message.WriteString(strconv.FormatInt(r.ID, 10))
	if r.Minor {
		message.WriteString("\n" + minorTrailer)
	}
	if r.Missing {
		message.WriteString("\n" + missingTrailer)
	}
	separator := "\n" + hiddenTrailer
	for bit, name := range visibilityFlagNames {
		if r.Hidden.Has(1 << bit) {
			message.WriteString(separator + name)
			separator = ", "
		}
	}
	message.WriteByte('\n')
	return message.String()
}

// ParseCommit returns the revision that commit stores, without its Files. It returns ErrForeignCommit if wikiflow did
// not write commit.
func ParseCommit(commit *object.Commit) (Revision, error) {
	subject, trailers, _ := strings.Cut(commit.Message, "\n\n")
	r := Revision{
		Time:    commit.Author.When.Unix(),
		User:    commit.Author.Name,
		Comment: strings.TrimPrefix(subject, " "),
	}
	for line := range strings.SplitSeq(trailers, "\n") {
		r.Minor = r.Minor || line == minorTrailer
		r.Missing = r.Missing || line == missingTrailer
		if id, ok := strings.CutPrefix(line, idTrailer); ok {
			r.ID, _ = strconv.ParseInt(id, 10, 64) // An invalid ID leaves zero, which is rejected below.
		}
		if flagNames, ok := strings.CutPrefix(line, hiddenTrailer); ok {
			for bit, name := range visibilityFlagNames {
				if strings.Contains(flagNames, name) {
					r.Hidden |= 1 << bit
				}
			}
		}
	}
	// An amended or rebased commit has the same message, but a different committer.
	if r.ID <= 0 || !strings.HasSuffix(commit.Committer.Email, emailDomain) || len(commit.ParentHashes) > 1 {
		return Revision{}, fmt.Errorf("commit %.10s %w", commit.Hash, ErrForeignCommit)
	}
	return r, nil
}
