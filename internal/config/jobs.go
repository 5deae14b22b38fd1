package config

import (
	"errors"
	"fmt"
	"maps"
)

// JobRunner configures all rules with taskType: job. Such a rule requires Endpoint or Endpoints.
type JobRunner struct {
	// Endpoint is the URL that executes the jobs of all wikis that are not in Endpoints.
	Endpoint Secret `yaml:"endpoint"`
	// Endpoints maps a wiki to the URL that executes its jobs. A job is looked up by its database, and then by its meta.domain.
	Endpoints map[string]Secret `yaml:"endpoints"`
	// HostFromDomain sets the Host header to the job's meta.domain. By default, the header is the host of the endpoint.
	HostFromDomain bool `yaml:"hostFromDomain"`
	// ExcludeFields lists top-level JSON fields that are removed from each job before it is sent.
	ExcludeFields []string `yaml:"excludeFields"`
	// Attempts maps a job type to its maximum number of attempts. A job whose limit is 1 never runs twice.
	// The default is the rule's retry.attempts, except for the types in defaultJobAttempts.
	Attempts map[string]int `yaml:"attempts"`

	// Headers are added to each request.
	Headers Headers `yaml:"headers"`
	// Username and Password enable HTTP Basic authentication.
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// PasswordEnv names an environment variable that overrides Password.
	PasswordEnv string `yaml:"passwordEnv"`
}

// IsFarm reports whether jobs are routed to more than one wiki.
func (j JobRunner) IsFarm() bool { return len(j.Endpoints) > 0 || j.HostFromDomain }

// hasEndpoint reports whether Endpoint or Endpoints is set.
func (j JobRunner) hasEndpoint() bool { return j.Endpoint != "" || len(j.Endpoints) > 0 }

// defaultJobAttempts lists the job types of MediaWiki core that do not allow retries. A job's event does not carry that property.
var defaultJobAttempts = map[string]int{"AssembleUploadChunks": 1, "PublishStashedFile": 1, "ThumbnailRender": 1, "UploadFromUrl": 1}

// applyDefaultsAndValidate requires an endpoint if jobRule, the first rule that runs jobs, is not nil.
func (j *JobRunner) applyDefaultsAndValidate(jobRule *Rule) error {
	const exampleURL = "http://wiki.example.org/rest.php/eventbus/v0/internal/job/execute"
	j.Password.loadFromEnvironment(j.PasswordEnv)
	switch {
	case jobRule != nil && !j.hasEndpoint():
		return fmt.Errorf("endpoint is required, because rule %s runs jobs; set it to a URL such as %s, "+
			"or give the rule another taskType (the default is job)", jobRule.Name, exampleURL)
	case j.Endpoint != "" && !isHTTPURL(j.Endpoint):
		return errors.New("endpoint must be an HTTP or HTTPS URL such as " + exampleURL)
	case (j.Username != "") != j.Password.isConfigured(j.PasswordEnv):
		return errors.New("username and password must be set together")
	}
	for wiki, endpoint := range j.Endpoints {
		if !isHTTPURL(endpoint) {
			return fmt.Errorf("endpoints.%s must be an HTTP or HTTPS URL such as %s", wiki, exampleURL)
		}
	}
	for jobType, attemptCount := range j.Attempts {
		if attemptCount < 1 {
			return fmt.Errorf("attempts.%s must be at least 1", jobType)
		}
	}
	attempts := maps.Clone(defaultJobAttempts)
	maps.Copy(attempts, j.Attempts)
	j.Attempts = attempts
	return j.Headers.validate()
}
