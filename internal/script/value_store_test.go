package script_test

import (
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/script"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestValueStore_PreservesArbitraryBytes(t *testing.T) {
	t.Parallel()
	writer, reader := openValueStores(t)
	newText := func(content string) sql.Null[string] { return sql.Null[string]{V: content, Valid: true} }
	counter := sql.Null[int64]{V: -1 << 62, Valid: true}
	expectedValues := map[string]script.Value{
		"":         {Text: newText("")},
		"\x00\xff": {Text: newText(".\x00\xff"), Counter: counter},
		"counter":  {Counter: counter},
	}
	require.NoError(t, writer.SaveValues(t.Context(), expectedValues, "", nil))
	requireExpectedValues := func() {
		for key, expected := range expectedValues {
			actual, err := reader.GetValue(t.Context(), key)
			require.NoError(t, err)
			require.Equal(t, expected, actual, "%q", key)
		}
	}
	requireExpectedValues()

	// Delete one key, and give another a text that has already expired.
	changes := map[string]script.Value{"": {}, "counter": {Text: newText("old"), Counter: counter, ExpiresAt: time.UnixMilli(1)}}
	require.NoError(t, writer.SaveValues(t.Context(), changes, "", nil))
	expectedValues[""] = script.Value{}
	requireExpectedValues()
}

// openValueStores returns two stores with separate connections to the same database.
func openValueStores(t *testing.T) (a, b *script.ValueStore) {
	t.Helper()
	first, second := storetest.OpenTwice(t)
	return script.NewValueStore(first.DB), script.NewValueStore(second.DB)
}
