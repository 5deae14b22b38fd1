package config

import "errors"

// Alerts configures the delivery of alerts. They always appear in the log and in the metrics.
type Alerts struct {
	// Webhook is a URL that receives each alert as a JSON POST request. The default is no webhook.
	// It is a Secret because the URL of a webhook is often its only credential.
	Webhook Secret `yaml:"webhook"`
	// WebhookEnv names an environment variable that overrides Webhook.
	WebhookEnv string `yaml:"webhookEnv"`
}

func (a *Alerts) applyDefaultsAndValidate() error {
	a.Webhook.loadFromEnvironment(a.WebhookEnv)
	if a.Webhook != "" && !isHTTPURL(a.Webhook) {
		return errors.New("webhook must be an HTTP or HTTPS URL")
	}
	return nil
}
