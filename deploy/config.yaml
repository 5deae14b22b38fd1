# A minimal configuration for one machine. example.yaml and docs/configuration-reference.md describe every key.

# Your email address or website. Wikimedia allows 200 requests per minute with a contact, and 10 without one.
contact: ""

server:
  tokenEnv: WIKIFLOW_TOKEN

# These streams keep the mirrors of Wikimedia's wikis up to date. All three are needed: only recentchange reports merges
# and imports, and only the other two report suppressions.
eventStreams:
  - url: https://stream.wikimedia.org/v2/stream/recentchange,mediawiki.page_change.v1,mediawiki.revision-visibility-change
