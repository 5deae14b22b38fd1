package dump_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const mainPageURL = "https://wiki.example.org/wiki/Main_Page"

type parsedPage struct {
	dump.Page
	revisions []dump.Revision
}

// readExport returns the pages that were read completely, the skipped parts, and the fatal error.
func readExport(export io.Reader) (pages []parsedPage, skips []*dump.SkipError, err error) {
	reader := dump.NewReader(export)
	for {
		var p parsedPage
		if p.Page, err = reader.NextPage(); errors.Is(err, io.EOF) {
			return pages, skips, nil
		}
		for err == nil {
			var r dump.Revision
			if r, err = reader.NextRevision(); err == nil {
				p.revisions = append(p.revisions, r)
			}
		}
		skip, isSkip := errors.AsType[*dump.SkipError](err)
		switch {
		case isSkip:
			skips = append(skips, skip)
		case errors.Is(err, io.EOF):
			pages = append(pages, p)
		default:
			return pages, skips, err
		}
	}
}

// readPages is like readExport, but returns the first skipped part as its error.
func readPages(export io.Reader) ([]parsedPage, error) {
	pages, skips, err := readExport(export)
	if len(skips) > 0 {
		return pages, skips[0]
	}
	return pages, err
}

func listTitles(pages []parsedPage) (titles []string) {
	for _, p := range pages {
		titles = append(titles, p.Title)
	}
	return titles
}

func formatExport(revisions string) string {
	return "<mediawiki><page><title>Finch</title><id>1</id>" + revisions + "</page></mediawiki>"
}

func formatRevision(fields string) string {
	return "<revision><id>7</id><timestamp>2001-09-09T01:46:40Z</timestamp>" + fields + "</revision>"
}

func TestReader_ReadsEverySchema(t *testing.T) {
	t.Parallel()
	newMainSlot := func(model, newMainSlot string) wiki.Slot {
		return wiki.Slot{Role: wiki.MainSlot, Model: model, Text: []byte(newMainSlot)}
	}
	missing := wiki.Slot{Role: wiki.MainSlot, Model: "wikitext", Missing: true}
	for name, tc := range map[string]struct {
		fields string
		edit   wiki.Edit
		slots  []wiki.Slot
	}{
		"0.3, with an IP address": {
			`<contributor><ip>216.39.146.xxx</ip></contributor><minor/><comment>typo</comment><text xml:space="preserve">a</text>`,
			wiki.Edit{User: "216.39.146.xxx", Minor: true, Comment: "typo"},
			[]wiki.Slot{newMainSlot("wikitext", "a")},
		},
		"0.10, with a parent ID and a user ID": {
			`<parentid>6</parentid><contributor><username>imported&gt;Bot</username><id>99</id></contributor>
			<model>Scribunto</model><format>text/plain</format><text bytes="1">a</text><sha1>x</sha1>`,
			wiki.Edit{User: "imported>Bot"},
			[]wiki.Slot{newMainSlot("Scribunto", "a")},
		},
		"0.11, with two slots": {
			`<origin>7</origin><model>wikitext</model><text bytes="1">a</text>
			<content><role>mediainfo</role><origin>5</origin><model>json</model><text bytes="2">{}</text></content>`,
			wiki.Edit{},
			[]wiki.Slot{newMainSlot("wikitext", "a"), {Role: "mediainfo", Model: "json", Text: []byte("{}")}},
		},
		"all hidden": {
			`<contributor deleted="deleted" /><comment deleted="deleted" /><text bytes="9" sha1="x" deleted="deleted" />`,
			wiki.Edit{Hidden: wiki.HiddenText | wiki.HiddenUser | wiki.HiddenComment},
			nil,
		},
		"hidden, with content": {
			`<contributor deleted="deleted"><username>A</username></contributor>` +
				`<comment deleted="deleted">b</comment><text deleted="deleted">c</text>`,
			wiki.Edit{Hidden: wiki.HiddenText | wiki.HiddenUser | wiki.HiddenComment},
			nil,
		},
		"blank":      {`<text bytes="0" />`, wiki.Edit{}, []wiki.Slot{{Role: wiki.MainSlot, Model: "wikitext"}}},
		"missing":    {`<text bytes="12" />`, wiki.Edit{}, []wiki.Slot{missing}},
		"stub":       {`<text id="1234" />`, wiki.Edit{}, []wiki.Slot{missing}},
		"no element": {``, wiki.Edit{}, []wiki.Slot{missing}},
	} {
		pages, err := readPages(strings.NewReader(formatExport(formatRevision(tc.fields))))
		require.NoError(t, err, name)
		tc.edit.ID, tc.edit.Time = 7, 1e9
		pages[0].revisions[0].SHA1s = nil // The tests of the import cover the hashes.
		require.Equal(t, []dump.Revision{{Edit: tc.edit, Slots: tc.slots}}, pages[0].revisions, name)
	}
}

func TestReader_InfersTheContentModelInOldSchemas(t *testing.T) {
	t.Parallel()
	for title, model := range map[string]string{
		"Benutzer:A/common.js": "javascript", "MediaWiki:Common.css": "css", "Benutzer:Node.js": "wikitext", "Node.js": "wikitext",
	} {
		pages, err := readPages(strings.NewReader(`<mediawiki><siteinfo><namespaces><namespace key="2">Benutzer</namespace>
			<namespace key="8">MediaWiki</namespace></namespaces></siteinfo>
			<page><title>` + title + `</title><id>1</id>` + formatRevision("<text>a</text>") + "</page></mediawiki>"))
		require.NoError(t, err)
		require.Equal(t, model, pages[0].revisions[0].Slots[0].Model, title)
	}
}

func TestReader_SkipsRevisionsInConcatenatedExports(t *testing.T) {
	t.Parallel()
	otherMainPageURL := "https://other.example.org/wiki/Main_Page"
	reader := dump.NewReader(strings.NewReader(
		wikitest.Export(mainPageURL, wikitest.Generate(1, "A", 5, 500), wikitest.Generate(2, "B & C", 5, 500)) +
			`<?xml version="1.0" encoding="utf-8"?>` + wikitest.Export(otherMainPageURL, wikitest.Generate(3, "D", 5, 500))))
	expectedPages := []dump.Page{
		{MainPageURL: mainPageURL, ID: 1, Title: "A"},
		{MainPageURL: mainPageURL, ID: 2, Title: "B & C"},
		{MainPageURL: otherMainPageURL, ID: 3, Title: "D"},
	}
	for i, expected := range expectedPages {
		actual, err := reader.NextPage()
		require.NoError(t, err)
		require.Equal(t, expected, actual)
		for range i {
			_, err = reader.NextRevision()
			require.NoError(t, err)
		}
	}
	_, err := reader.NextPage()
	require.ErrorIs(t, err, io.EOF)
}

func TestReader_TruncationKeepsExactlyTheCompletePages(t *testing.T) {
	t.Parallel()
	export := strings.TrimSpace(wikitest.Export(mainPageURL, wikitest.NewPage(1, "A", "é & <b>", ""), wikitest.NewPage(2, "B", "鳥")))
	for length := strings.Index(export, ">") + 1; length < len(export); length++ {
		pages, err := readPages(strings.NewReader(export[:length]))
		require.ErrorIs(t, err, dump.ErrTruncated, export[:length])
		require.Len(t, pages, strings.Count(export[:length], "</page>"), export[:length])
	}
	_, err := readPages(strings.NewReader(export[:strings.Index(export, "鳥")]))
	require.ErrorContains(t, err, `inside the page "B"`)
}

func TestReader_RejectsOtherFormats(t *testing.T) {
	t.Parallel()
	for _, content := range []string{
		"", "just text", `{"json":true}`, "<!DOCTYPE html><html><body>", "\x89PNG\r\n\x1a\n\x00", "<rss></rss>",
	} {
		_, err := readPages(strings.NewReader(content))
		require.ErrorIs(t, err, dump.ErrNotExport, content)
	}
	_, err := readPages(strings.NewReader(""))
	require.ErrorContains(t, err, "it is empty")
}

func TestReader_RecognizesALoggingDump(t *testing.T) {
	t.Parallel()
	const logItems = "<logitem><id>1</id><type>move</type></logitem><logitem><id>2</id></logitem>"
	for _, content := range []string{"<mediawiki><siteinfo/>" + logItems + "</mediawiki>", logItems} {
		_, err := readPages(strings.NewReader(content))
		require.ErrorIs(t, err, dump.ErrLoggingDump, content)
	}

	pages, err := readPages(strings.NewReader("<mediawiki>" + logItems + "</mediawiki>" + formatExport(formatRevision(""))))
	require.NoError(t, err)
	require.Equal(t, []string{"Finch"}, listTitles(pages))
}

func TestReader_ReadsPagesWithoutARootElement(t *testing.T) {
	t.Parallel()
	bare := formatPage(1, "A") + formatPage(2, "B")
	for _, content := range []string{bare, bare + "</mediawiki>\n"} {
		pages, err := readPages(strings.NewReader(content))
		require.NoError(t, err)
		require.Equal(t, []string{"A", "B"}, listTitles(pages))
	}

	_, err := readPages(strings.NewReader(strings.TrimSuffix(bare, "</page>\n")))
	require.ErrorIs(t, err, dump.ErrTruncated)

	pages, err := readPages(strings.NewReader(wikitest.Export(mainPageURL) + bare))
	require.NoError(t, err)
	require.Empty(t, pages[0].MainPageURL, "pages after the end of an export may be from another wiki")
}
