# A minimal configuration for several machines. Every node uses the same file. See docs/machines.md.

# Your email address or website. Wikimedia allows 200 requests per minute with a contact, and 10 without one.
contact: ""

store:
  urlEnv: WIKIFLOW_STORE

# Nodes exchange repositories through the forge. For a git host other than GitHub, use the remote section instead.
github:
  owner: your-organisation
  tokenEnv: GITHUB_TOKEN

server:
  tokenEnv: WIKIFLOW_TOKEN

# These streams keep the mirrors of Wikimedia's wikis up to date. All three are needed: only recentchange reports merges
# and imports, and only the other two report suppressions.
eventStreams:
  - url: https://stream.wikimedia.org/v2/stream/recentchange,mediawiki.page_change.v1,mediawiki.revision-visibility-change
