package service_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

func TestShouldPush(t *testing.T) {
	t.Parallel()
	requestedPublic := service.PushConditions{IsRemoteRequested: true, MayBePublic: true}
	requestedPrivate := service.PushConditions{IsRemoteRequested: true}
	for name, c := range map[string]struct {
		forge         forge.Forge
		remoteForgeID string
		conditions    service.PushConditions
		expected      bool
	}{
		"no forge":                      {remoteForgeID: forgeID, conditions: requestedPublic},
		"existing remote":               {forge: fakeForge{}, remoteForgeID: forgeID, expected: true},
		"remote on another forge":       {forge: fakeForge{}, remoteForgeID: "https://other.example/owner"},
		"not requested":                 {forge: fakeForge{}, conditions: service.PushConditions{MayBePublic: true}},
		"public page":                   {forge: fakeForge{}, conditions: requestedPublic, expected: true},
		"private page, public forge":    {forge: fakeForge{}, conditions: requestedPrivate},
		"private page, private support": {forge: fakeForge{supportsPrivate: true}, conditions: requestedPrivate, expected: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var m catalog.Mirror
			m.Remote.Forge = c.remoteForgeID
			require.Equal(t, c.expected, newFixture(t, "", c.forge).ShouldPush(m, c.conditions))
		})
	}
}
