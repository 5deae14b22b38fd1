package config_test

import (
	"encoding"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/wikiflow/wikiflow/internal/config"
)

const (
	examplePath   = "../../deploy/example.yaml"
	referencePath = "../../docs/configuration-reference.md"
)

var (
	// commentedKeyLine matches a YAML line that is commented out, such as "  # tokenEnv: TOKEN".
	commentedKeyLine = regexp.MustCompile(`(?m)^( *)# ( *[a-z]\w*:(?: .*)?)$`)
	// referenceRow captures the key and the environment variable, which are the first and last cells of a table row.
	referenceRow = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|.*\\| `([^`]+)` \\|$")
)

func TestExample_LoadsWithoutWarnings(t *testing.T) {
	t.Parallel()
	example, err := config.Load(examplePath)
	require.NoError(t, err)
	require.Empty(t, example.Warnings)
	require.NoError(t, example.CheckSecrets())
	require.NoError(t, example.CheckUnusedSections())
}

func TestExample_ContainsEveryKey(t *testing.T) {
	t.Parallel()
	// Keys that exclude each other are commented out in the example.
	uncommented := commentedKeyLine.ReplaceAllString(readDocument(t, examplePath), "$1$2")
	var document yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(uncommented), &document))

	expectedKeys := listConfigKeys(reflect.TypeFor[config.Config](), "")
	exampleKeys := listYAMLKeys(document.Content[0], "", expectedKeys)
	slices.Sort(exampleKeys)
	require.ElementsMatch(t, expectedKeys, slices.Compact(exampleKeys))
}

func TestReference_ListsEveryKeyOnce(t *testing.T) {
	t.Parallel()
	var referenceKeys []string
	for _, row := range referenceRow.FindAllStringSubmatch(readDocument(t, referencePath), -1) {
		key, variable := row[1], row[2]
		referenceKeys = append(referenceKeys, key)
		expectedVariable := "TIMBURR_" + strings.NewReplacer("[]", "_n", ".", "_").Replace(strings.ToUpper(key))
		require.Equal(t, expectedVariable, variable)
	}
	require.ElementsMatch(t, listConfigKeys(reflect.TypeFor[config.Config](), ""), referenceKeys)
}

// readDocument returns the content of the file at path, with Unix line endings.
func readDocument(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// listConfigKeys returns the paths of the leaf keys in valueType, such as "rules[].retry.attempts".
// path is the path of valueType itself, and is empty for the root.
func listConfigKeys(valueType reflect.Type, path string) []string {
	if !hasNestedKeys(valueType) {
		return []string{path}
	}
	switch valueType.Kind() {
	case reflect.Pointer:
		return listConfigKeys(valueType.Elem(), path)
	case reflect.Slice:
		return listConfigKeys(valueType.Elem(), path+"[]")
	}
	var keys []string
	for field := range valueType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if field.IsExported() && name != "-" {
			keys = append(keys, listConfigKeys(field.Type, joinKeyPath(path, name))...)
		}
	}
	return keys
}

// hasNestedKeys reports whether valueType is a struct that is decoded field by field, or a pointer to or slice of one.
func hasNestedKeys(valueType reflect.Type) bool {
	switch reflect.New(valueType).Interface().(type) {
	case encoding.TextUnmarshaler, yaml.Unmarshaler:
		return false
	}
	if valueType.Kind() == reflect.Pointer || valueType.Kind() == reflect.Slice {
		return hasNestedKeys(valueType.Elem())
	}
	return valueType.Kind() == reflect.Struct
}

// listYAMLKeys returns the paths of the leaf keys in node, whose own path is path.
// It does not descend into the values of leafKeys, because maps such as rules[].headers have arbitrary keys.
func listYAMLKeys(node *yaml.Node, path string, leafKeys []string) []string {
	if node.Kind == yaml.ScalarNode || slices.Contains(leafKeys, path) {
		return []string{path}
	}
	var keys []string
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			keys = append(keys, listYAMLKeys(item, path+"[]", leafKeys)...)
		}
		return keys
	}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0].Value, pair[1]
		keys = append(keys, listYAMLKeys(value, joinKeyPath(path, name), leafKeys)...)
	}
	return keys
}

func joinKeyPath(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
