# An example that shows every configuration key. docs/configuration-reference.md lists their types and defaults.
#
# Every section is optional, so copy only the ones that you need. For a minimal configuration, see config.yaml.
# A line such as "# token: ..." shows an alternative to a neighboring key.
#
# The secrets in this file are placeholders, so that it can be checked without any environment variables:
#   wikiflow config check --config deploy/example.yaml
# In production, replace each secret with the key whose name ends in Env, which names an environment variable.

# Your email address or website, which is sent in the User-Agent header. Wikimedia allows 200 requests per minute with a
# real contact, and 10 without one.
contact: ops@example.org

# Settings for individual wikis. The service accepts pages from these wikis and from Wikimedia's.
wikis:
  - url: https://wiki.example.org
    concurrency: 4 # concurrent requests

  - url: https://intranet.example.org
    poll: 10s # read the wiki's recent changes at this interval
    # A bot password, from Special:BotPasswords.
    username: Ada@wikiflow
    password: replace-with-the-bot-password
    # passwordEnv: WIKI_PASSWORD
    # Alternatively, an OAuth 2 access token. It cannot be combined with username or basicAuth.
    # token: replace-with-the-access-token
    # tokenEnv: WIKI_TOKEN
    # Credentials for a web server in front of the wiki that requires HTTP Basic authentication.
    basicAuth:
      username: ada
      password: replace-with-the-basic-password
      # passwordEnv: INTRANET_PASSWORD

# The web form and the API of "wikiflow serve". See docs/service.md.
server:
  url: https://mirrors.example.org # the public URL of the service
  # The operator token. Generate one with: openssl rand -hex 16
  token: replace-with-a-random-token
  # tokenEnv: WIKIFLOW_TOKEN
  corsOrigins: [https://www.example.org] # other sites whose pages can call the API
  trustedProxies: [127.0.0.1] # reverse proxies whose X-Forwarded headers are trusted
  submissionsPerMinute: 10 # per client
  queueLimit: 500 # submitted pages that are queued or syncing
  reconcileEvery: 24h # interval between full syncs of each mirror; 0 disables them
  examples: [https://wiki.example.org/wiki/Main_Page] # page URLs that the form suggests

# Alerts always go to the log and the metrics. This section also posts them to a webhook.
alerts:
  webhook: https://chat.example.org/hooks/wikiflow
  # webhookEnv: WIKIFLOW_WEBHOOK

# A PostgreSQL database that several machines share. Without this section, the store is a SQLite file in the data
# directory. See docs/machines.md.
store:
  url: postgres://wikiflow@db.example.org/wikiflow
  # urlEnv: WIKIFLOW_STORE

# The git host that mirrors are pushed to. Set either remote or github, but not both. See docs/forge.md.
remote:
  url: https://git.example.org/mirrors/{name}.git # {name} is replaced by the name of the repository
  cloneUrl: https://code.example.org/mirrors/{name}.git # the clone URL that users see
  webUrl: https://code.example.org/mirrors/{name} # the web page that users see
  username: wikiflow
  password: replace-with-the-git-password
  # passwordEnv: GIT_PASSWORD
  private: false # true if the host creates private repositories, which allows pushing private mirrors

# github:
#   owner: wiki-mirrors # an organization or a user
#   url: https://github.example.org # only for GitHub Enterprise Server
#   # Authenticate with either a fine-grained personal access token or a GitHub App.
#   token: replace-with-the-github-token
#   tokenEnv: GITHUB_TOKEN
#   appId: 123456
#   privateKeyFile: github-app.pem

# EventStreams feeds to read events from. See docs/events.md. Wikimedia's host is stream.wikimedia.org.
eventStreams:
  - url: https://stream.example.org/v2/stream/recentchange,mediawiki.page_change.v1,mediawiki.revision-visibility-change
    silentAfter: 20m # raise an alert after this long without an event

# A Kafka cluster. If it is set, the intake forwards its events to Kafka, and the rules read them from there.
kafka:
  brokerList: kafka-1.example.org:9093,kafka-2.example.org:9093
  # "tls: {}" enables TLS with the system's root certificates. To use your own files, write:
  # tls:
  #   caFile: ca.pem
  #   certFile: client.pem
  #   keyFile: client-key.pem
  tls: {}
  sasl:
    mechanism: scram-sha-512 # plain, scram-sha-256 or scram-sha-512
    username: wikiflow
    password: replace-with-the-kafka-password
    # passwordEnv: KAFKA_PASSWORD

options:
  # The intake, which receives events from MediaWiki's EventBus extension.
  listen: 127.0.0.1:5001
  # One segment of each request's path must equal the secret. Without a secret, only private networks can post.
  secret: replace-with-a-random-secret
  # secretEnv: INTAKE_SECRET
  topicKey: meta.stream # the field that contains an event's topic
  defaultTopic: other # the topic of events that lack that field
  silentAfter: 24h # raise an alert after this long without a request

  # Kafka consumers.
  groupIDPrefix: wikiflow- # a rule's consumer group is this prefix followed by the rule's name
  metadataWatchRefreshInterval: 10s # how often to look for new topics

  # These keys are accepted for compatibility with timburr. They have no effect and cause a warning.
  # metadataWatchGroupID: timburr-watcher
  # logstash: logstash.example.org:5000

# Each rule selects events and specifies a task to run on them. See docs/rules.md.
rules:
  # Keep mirrors up to date.
  - name: mirrors
    topics: [mediawiki.recentchange, mediawiki.page_change.v1, mediawiki.revision-visibility-change]
    taskType: mirror

  # Record the citations that edits add and remove. The citations section configures this task.
  - name: citations
    topic: mediawiki.recentchange
    taskType: citations

  # Run all jobs except video transcoding. The jobRunner section configures this task.
  - name: jobs
    topic: /^mediawiki\.job\./ # slashes mark a regular expression
    excludeTopics: [mediawiki.job.webVideoTranscode]
    taskType: job
    concurrency: 8
    timeout: 3m # per attempt
    retry:
      attempts: 5 # including the first; after the last, the event is parked
      delay: 10s # before the first retry
      factor: 4 # multiplies the delay for each further retry
      maxDelay: 1h

  # Run video transcoding jobs one at a time, with a longer timeout.
  - name: transcoding
    topic: mediawiki.job.webVideoTranscode
    taskType: job
    concurrency: 1
    timeout: 1h

  # Purge caches. The purge section configures this task.
  - name: purge
    topic: cdn-url-purges
    taskType: purge

  # Call a webhook for each article that is created by someone other than a bot.
  - name: new-articles
    topic: mediawiki.recentchange
    match: {type: new, namespace: 0}
    matchNot: {bot: true}
    taskType: webhook
    url: https://hooks.example.org/new-article
    # urlEnv: NEW_ARTICLE_WEBHOOK
    headers: {X-Sender: wikiflow}
    rateLimit: 5 # events per rateInterval
    rateInterval: 1s
    # This key is accepted for compatibility with timburr. It has no effect and causes a warning.
    # filter: unused

  # Run a Lua script. The path is relative to this file.
  - name: count
    topic: test
    taskType: lua
    script: scripts/count.lua

# Settings for rules with "taskType: job". See docs/jobs.md.
jobRunner:
  endpoint: http://wiki.example.org/w/rest.php/eventbus/v0/internal/job/execute
  # For a wiki farm: the endpoint of each wiki, by database name or domain. Other wikis use the endpoint above.
  endpoints:
    dewiki: http://de.example.org/w/rest.php/eventbus/v0/internal/job/execute
  hostFromDomain: false # true sends each job's meta.domain as the Host header
  excludeFields: ["@timestamp", "@version"] # top-level fields to remove, such as those that Logstash adds
  attempts: {refreshLinks: 10, MassMessageJob: 1} # by job type; a type with one attempt never runs twice
  headers: {X-Forwarded-Proto: https}
  # Credentials for an endpoint that requires HTTP Basic authentication.
  username: wikiflow
  password: replace-with-the-endpoint-password
  # passwordEnv: JOB_RUNNER_PASSWORD

# Settings for rules with "taskType: purge". See docs/purge.md.
purge:
  expiry: 24h # skip older purges
  layerDelay: 1s # delay between purging one layer and the next
  entries:
    - host: wiki.example.org # the entry applies to URLs with this host
      pathMatch: ^/(wiki|w)/ # and with a path that matches this regular expression
      method: PURGE
      # #url# is replaced by the path and query of the changed URL.
      uris: ["http://cache-1.example.org#url#", "http://cache-2.example.org#url#"]
      variants: [zh-hans, zh-hant] # also purge /zh-hans/Title and /zh-hant/Title
      headers: {Host: wiki.example.org}
      timeout: 2s # per request

    - host: wiki.example.org
      method: cloudflare
      uris: ["https://wiki.example.org#url#"]
      cacheKeyHeaders: {CF-Device-Type: mobile} # only for zones with custom cache keys
      layer: 1 # purged after the caches of layer 0
  cfZoneID: 023e105f4ecef8ad9ca31a8372d0c353
  cfToken: replace-with-the-cloudflare-token # or set the environment variable TIMBURR_PURGE_CFTOKEN
  cfBatchSize: 100 # URLs per API call
  cfURL: https://cloudflare.example.org/client/v4 # omit this key to use Cloudflare's API

# Settings for rules with "taskType: citations". See docs/citations.md.
citations:
  wikis: [wiki.example.org] # host names or /regular expressions/
  namespaces: [0]
  crossref:
    off: false # true disables DOI lookups
    url: https://crossref.example.org # omit this key to use Crossref's API
    refreshEvery: 168h # interval between lookups of the same DOI
    private: false # true also looks up the DOIs that private pages cite
  # Send each added or removed citation to a receiver.
  push:
    url: https://receiver.example.org/api/push
    format: cocytus # cocytus or eventdata
    token: replace-with-the-receiver-token
    # tokenEnv: PUSH_TOKEN
    source: wikiflow # the sender's name in each message
    private: false # true also sends the citations of private pages
    retry:
      attempts: 5
      delay: 10s
      factor: 4
      maxDelay: 1h

# Settings for all Lua scripts. See docs/scripts.md.
scripts:
  http: scripts/report.lua # handles requests under /scripts/
  timeLimit: 5s # per run
  memoryLimit: 256MiB # per interpreter

# Relays from PostgreSQL log tables to AMQP queues. See docs/relay.md.
relays:
  - name: search
    databaseUrl: postgres://relay@db.example.org/app
    # databaseUrlEnv: DATABASE_URL
    table: public.log
    columns:
      id: id
      data: data
      createdAt: created_at
    amqpUrl: amqp://broker.example.org
    # amqpUrlEnv: AMQP_URL
    queue: search
    maxLength: 10000 # the number of messages that fit in the queue
    offset: 1 # the first ID to send; each value is applied only once
    requiredKey: document # send only rows whose payload has an item with this key
