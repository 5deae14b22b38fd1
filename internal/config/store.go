package config

// Store selects wikiflow's database. The default is a SQLite file in the data directory.
type Store struct {
	// URL is the connection URL of a PostgreSQL database, which any number of nodes can share.
	URL Secret `yaml:"url"`
	// URLEnv names an environment variable that overrides URL.
	URLEnv string `yaml:"urlEnv"`
}

// applyDefaultsAndValidate requires the URL to be present, unlike other secrets.
// Without it, a command would silently use the SQLite store instead.
func (s *Store) applyDefaultsAndValidate() error {
	s.URL.loadFromEnvironment(s.URLEnv)
	return s.URL.checkLoaded("urlEnv", s.URLEnv)
}
