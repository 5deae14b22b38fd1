package clone_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/clone"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func newPage(pageID int64, title string) wiki.Page {
	return wiki.Page{Wiki: "wiki.example.org/wiki", PageID: pageID, Title: title}
}

// syncPages simulates one command that mirrors pages into parent. Each fake clone has its page ID in local.txt.
func syncPages(t *testing.T, parent string, pages ...wiki.Page) {
	t.Helper()
	directories, err := clone.ReadDirectories(parent)
	require.NoError(t, err)
	for _, page := range pages {
		mirrorPath := filepath.Join(parent+"-data", page.Wiki.Host(), fmt.Sprint(page.PageID, ".git"))
		directory, _, err := directories.Assign(mirrorPath, page)
		require.NoError(t, err)
		if os.Mkdir(directory, 0o700) == nil {
			require.NoError(t, os.Mkdir(filepath.Join(directory, ".git"), 0o700))
			for name, content := range map[string]string{
				".git/config": fmt.Sprintf("[remote \"origin\"]\n\turl = %q\n", mirrorPath),
				"README.md":   fmt.Sprintf("# %s\n\nThe history of the wiki page <%s>, ", page.Title, page.URL()),
				"local.txt":   fmt.Sprint(page.PageID),
			} {
				require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600))
			}
		}
		require.NoError(t, clone.RecordTitle(directory, page.Title))
	}
}

// readPageIDs returns the content of local.txt for each entry of parent.
func readPageIDs(t *testing.T, parent string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	pageIDs := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(parent, entry.Name(), "local.txt")) // Only a clone has this file.
		pageIDs[entry.Name()] = string(content)
	}
	return pageIDs
}

func TestDirectories_GivesEachTitleAUniquePortableName(t *testing.T) {
	t.Parallel()
	var pages []wiki.Page
	expected := map[string]string{}
	for pageID, titleAndName := range [][2]string{
		{"Red meat", "Red_meat"},
		{"Red Meat", "Red_Meat-1"},
		{"Devel", "Devel"},
		{"Devel/TODO", "Devel_TODO"},
		{"../..", "_.._"},
		{".git", "_.git"},
		{"-rf", "_-rf"},
		{"CON", "_CON"},
		{`Who? "A*B": $(x)`, "Who___A_B____(x)"},
		{"Talk:" + strings.Repeat("鳥", 83), "Talk_" + strings.Repeat("鳥", 58)},
	} {
		pages = append(pages, newPage(int64(pageID), titleAndName[0]))
		expected[titleAndName[1]] = fmt.Sprint(pageID)
	}
	parent := t.TempDir()
	for range 2 {
		syncPages(t, parent, pages...)
		require.Equal(t, expected, readPageIDs(t, parent))
	}
}

func TestDirectories_FollowsAnyPermutationOfTitles(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 3))
	parent := t.TempDir()
	titles := []string{"A", "B", "C", "D", "E"}
	for range 30 {
		random.Shuffle(len(titles), func(i, j int) { titles[i], titles[j] = titles[j], titles[i] })
		var pages []wiki.Page
		expected := map[string]string{}
		for _, index := range random.Perm(4) {
			pages = append(pages, newPage(int64(index+1), titles[index]))
			expected[titles[index]] = fmt.Sprint(index + 1)
		}
		syncPages(t, parent, pages...)
		require.Equal(t, expected, readPageIDs(t, parent))
	}
}

func TestDirectories_GivesAReusedTitleToItsNewPage(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	syncPages(t, parent, newPage(1, "Apollo"))
	syncPages(t, parent, newPage(2, "Apollo"))
	require.Equal(t, map[string]string{"Apollo": "2", "Apollo-1": "1"}, readPageIDs(t, parent))
	syncPages(t, parent, newPage(1, "Apollo 11"))
	require.Equal(t, map[string]string{"Apollo": "2", "Apollo_11": "1"}, readPageIDs(t, parent))

	syncPages(t, parent, wiki.Page{Wiki: "other.example.org", PageID: 3, Title: "Apollo"})
	require.Equal(t, map[string]string{"Apollo": "2", "Apollo_11": "1", "Apollo-3": "3"}, readPageIDs(t, parent))
}

func TestDirectories_PreservesTheUsersNamesAndFiles(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	syncPages(t, parent, newPage(1, "A"), newPage(2, "B"), newPage(3, "C"))
	require.NoError(t, os.Rename(filepath.Join(parent, "A"), filepath.Join(parent, "chosen")))
	require.NoError(t, os.CopyFS(filepath.Join(parent, "C.bak"), os.DirFS(filepath.Join(parent, "C"))))
	require.NoError(t, os.WriteFile(filepath.Join(parent, "notes"), nil, 0o600))

	syncPages(t, parent, newPage(1, "X"), newPage(2, "Notes"), newPage(3, "c"))
	require.Equal(t, map[string]string{"chosen": "1", "notes": "", "Notes-2": "2", "c": "3", "C.bak": "3"}, readPageIDs(t, parent))
}
