openapi: 3.0.3
info:
  title: wikiflow
  version: "1"
  description: Mirrors the history of a public wiki page as a git repository. Only the operator's actions require a token.
security: [{}, {operator: []}]
paths:
  /api/v1/mirrors:
    post:
      operationId: submit
      summary: Create or update the mirror of a page
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              additionalProperties: false
              properties:
                url: {type: string, description: Any URL of the page., example: "https://en.wikipedia.org/wiki/Finch"}
                no_follow: {type: boolean, description: "Mirror a redirect itself, not its target."}
      responses:
        "200": {$ref: "#/components/responses/Mirror"}
        "202": {$ref: "#/components/responses/Mirror"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        "429": {$ref: "#/components/responses/Later"}
        "500": {$ref: "#/components/responses/Problem"}
        "502": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Later"}
    get:
      operationId: listMirrors
      summary: List mirrors, most recently updated first. Only the operator sees private mirrors
      parameters:
        - {name: q, in: query, description: "A case-insensitive substring of the title or of the wiki's host name.", schema: {type: string, maxLength: 300}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
      responses:
        "200":
          description: One page of results.
          content:
            application/json:
              schema:
                type: object
                required: [mirrors, more]
                additionalProperties: false
                properties:
                  mirrors: {type: array, items: {$ref: "#/components/schemas/Mirror"}}
                  more: {type: boolean}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/mirrors/{id}:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    get:
      operationId: showMirror
      summary: Get a mirror's state and progress
      responses:
        "200": {$ref: "#/components/responses/Mirror"}
        "401": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeMirror
      summary: Cancel a mirror's sync and delete the mirror
      security: [{operator: []}]
      parameters:
        - {name: forge, in: query, description: Also delete the repository on the forge., schema: {type: boolean}}
        - {name: block, in: query, description: "Reject future submissions of the page. To unblock it, delete it again without this parameter.", schema: {type: boolean}}
      responses:
        "204": {description: The mirror has been deleted.}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        "500": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Later"}
  /api/v1/mirrors/{id}/history:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    get:
      operationId: showHistory
      summary: Summarize a mirror's size, edits, reverts and citation changes over time
      responses:
        "200":
          description: The overview.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Overview"}
        "202": {$ref: "#/components/responses/Reading"}
        "503": {$ref: "#/components/responses/Later"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/mirrors/{id}/revisions:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    get:
      operationId: listRevisions
      summary: List a mirror's revisions, newest first
      parameters:
        - {name: editor, in: query, schema: {type: string}}
        - {name: before, in: query, schema: {type: string, format: date-time}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page of results.
          content:
            application/json:
              schema:
                type: object
                required: [revisions, total]
                additionalProperties: false
                properties:
                  revisions: {type: array, items: {$ref: "#/components/schemas/Edit"}}
                  total: {type: integer, description: The number of revisions that match the editor and before parameters.}
        "202": {$ref: "#/components/responses/Reading"}
        "503": {$ref: "#/components/responses/Later"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/mirrors/{id}/diff:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    get:
      operationId: showDiff
      summary: Compare two revisions word by word
      parameters:
        - {name: to, in: query, description: A revision ID or commit hash. The default is the latest revision., schema: {type: string}}
        - {name: from, in: query, description: 'A revision ID or commit hash. The default is the last revision before `to` that has text.', schema: {type: string}}
      responses:
        "200":
          description: The kept and removed segments concatenate to the text of `from`, and the kept and added segments to the text of `to`.
          content:
            application/json:
              schema:
                type: object
                required: [to, changes]
                additionalProperties: false
                properties:
                  from: {$ref: "#/components/schemas/Edit"}
                  to: {$ref: "#/components/schemas/Edit"}
                  next: {type: integer, format: int64, description: The ID of the next revision that has text.}
                  changes:
                    type: array
                    items:
                      type: object
                      required: [op, text]
                      additionalProperties: false
                      properties:
                        op: {type: string, enum: [kept, removed, added]}
                        text: {type: string}
        "202": {$ref: "#/components/responses/Reading"}
        "503": {$ref: "#/components/responses/Later"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/mirrors/{id}/blame:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    get:
      operationId: showBlame
      summary: Get a revision's text with the author of each word
      parameters:
        - {name: rev, in: query, description: A revision ID or commit hash. The default is the latest revision., schema: {type: string}}
      responses:
        "200":
          description: The passages concatenate to the complete text.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Blame"}
        "202": {$ref: "#/components/responses/Reading"}
        "503": {$ref: "#/components/responses/Later"}
        default: {$ref: "#/components/responses/Problem"}
  /api/v1/mirrors/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    post:
      operationId: cancelMirror
      summary: Cancel a mirror's sync and keep the revisions that are already committed
      security: [{operator: []}]
      responses: &action
        "200": {$ref: "#/components/responses/Mirror"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        "500": {$ref: "#/components/responses/Problem"}
  /api/v1/mirrors/{id}/publish:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    post:
      operationId: publishMirror
      summary: Make a private or imported mirror public, in the service and on the forge
      security: [{operator: []}]
      responses: *action
  /api/v1/mirrors/{id}/unpublish:
    parameters: [{$ref: "#/components/parameters/Mirror"}]
    post:
      operationId: unpublishMirror
      summary: Make a published mirror private again, unless the page is public on its wiki
      security: [{operator: []}]
      responses: *action
  /api/v1/status:
    get:
      operationId: showStatus
      summary: Get the state of the rules and sources
      security: [{operator: []}]
      responses: &status
        "200":
          description: The state, aggregated over all processes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        "401": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
  /api/v1/rules/{name}/pause:
    parameters: &rule [{name: name, in: path, required: true, schema: {type: string}}]
    post:
      operationId: pauseRule
      summary: Pause a rule, so that it starts no new events
      security: [{operator: []}]
      responses: *status
  /api/v1/rules/{name}/resume:
    parameters: *rule
    post:
      operationId: resumeRule
      summary: Resume a rule that is paused or is waiting for an unavailable endpoint
      security: [{operator: []}]
      responses: *status
  /api/v1/citations:
    get:
      operationId: listCitations
      summary: List current citations, ordered by identifier. One of the parameters identifier, page and retracted is required
      parameters:
        - {$ref: "#/components/parameters/Identifier"}
        - {$ref: "#/components/parameters/Page"}
        - {$ref: "#/components/parameters/Retracted"}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, maximum: 100000}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page of results.
          content:
            application/json:
              schema:
                type: object
                required: [citations, more]
                additionalProperties: false
                properties:
                  citations: {type: array, items: {$ref: "#/components/schemas/Citation"}}
                  more: {type: boolean}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/citations/deltas:
    get:
      operationId: listDeltas
      summary: List deltas (additions and removals of identifiers), newest first
      parameters:
        - {$ref: "#/components/parameters/Identifier"}
        - {$ref: "#/components/parameters/Page"}
        - {$ref: "#/components/parameters/Retracted"}
        - {name: before, in: query, description: The number of the last delta in the previous page of results., schema: {type: integer, format: int64}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: One page of results.
          content:
            application/json:
              schema:
                type: object
                required: [deltas, more]
                additionalProperties: false
                properties:
                  deltas: {type: array, items: {$ref: "#/components/schemas/Delta"}}
                  more: {type: boolean}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/citations/feed:
    get:
      operationId: followDeltas
      summary: Stream deltas as server-sent events, starting now or after a given delta
      parameters:
        - {$ref: "#/components/parameters/Identifier"}
        - {$ref: "#/components/parameters/Page"}
        - {$ref: "#/components/parameters/Retracted"}
        - {name: after, in: query, description: "Start after the delta with this number. Use 0 to receive all deltas.", schema: {type: integer, format: int64}}
        - {name: Last-Event-ID, in: header, description: Overrides the after parameter., schema: {type: integer, format: int64}}
      responses:
        "200":
          description: Each event's data is a Delta, and its ID is the delta's number.
          content:
            text/event-stream:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Later"}
  /api/v1/citations/summary:
    get:
      operationId: summarizeDeltas
      summary: Count the deltas in the last hour, day or month, and list the works that were added to the most pages
      parameters:
        - {name: period, in: query, schema: {type: string, enum: [hour, day, month], default: day}}
      responses:
        "200":
          description: The summary.
          content:
            application/json:
              schema:
                type: object
                required: [series, most_added]
                additionalProperties: false
                properties:
                  series:
                    type: array
                    items:
                      type: object
                      required: [time, added, removed]
                      additionalProperties: false
                      properties:
                        time: {type: string, format: date-time, description: "The start of the interval, which is a minute, a half hour or a day, depending on period."}
                        added: {type: integer}
                        removed: {type: integer}
                  most_added:
                    type: array
                    items:
                      type: object
                      required: [type, id, url, pages]
                      additionalProperties: false
                      properties:
                        type: {$ref: "#/components/schemas/IdentifierType"}
                        id: {type: string}
                        url: {type: string}
                        pages: {type: integer}
                        work: {$ref: "#/components/schemas/Work"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/parked:
    get:
      operationId: listParked
      summary: List dead-lettered (parked) events, ordered by ID
      security: [{operator: []}]
      parameters:
        - {name: rule, in: query, schema: {type: string}}
        - {name: after, in: query, description: The ID of the last event in the previous page of results., schema: {type: integer, format: int64}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 50}}
      responses:
        "200":
          description: One page of results.
          content:
            application/json:
              schema:
                type: object
                required: [parked, more]
                additionalProperties: false
                properties:
                  parked: {type: array, items: {$ref: "#/components/schemas/Parked"}}
                  more: {type: boolean}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/parked/{id}:
    get:
      operationId: showParked
      summary: Get the raw content of a dead-lettered event
      security: [{operator: []}]
      parameters: [{name: id, in: path, required: true, schema: {type: integer, format: int64}}]
      responses:
        "200":
          description: The event's bytes, exactly as they were received.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "401": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
  /api/v1/parked/retry:
    post:
      operationId: retryParked
      summary: Retry dead-lettered events, with their attempt counts reset
      security: [{operator: []}]
      requestBody: &selection
        required: true
        content:
          application/json:
            schema:
              type: object
              minProperties: 1
              additionalProperties: false
              properties:
                ids: {type: array, items: {type: integer, format: int64}}
                rule: {type: string}
                all: {type: boolean}
      responses: &affected
        "200":
          description: The number of affected events.
          content:
            application/json:
              schema: {type: object, required: [count], additionalProperties: false, properties: {count: {type: integer}}}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/parked/drop:
    post:
      operationId: dropParked
      summary: Delete dead-lettered events permanently
      security: [{operator: []}]
      requestBody: *selection
      responses: *affected
  /api/v1/service:
    get:
      operationId: describeService
      summary: Get the service's version and capabilities
      responses:
        "200":
          description: The service's version and capabilities.
          content:
            application/json:
              schema:
                type: object
                required: [version, operator, wikis, examples, citations]
                additionalProperties: false
                properties:
                  version: {type: string}
                  operator: {type: boolean, description: Whether the request has the operator's token.}
                  wikis: {type: array, items: {type: string}, description: The hosts of the accepted wikis other than Wikimedia's.}
                  examples: {type: array, items: {type: string}}
                  citations: {type: boolean, description: Whether a rule tracks citations.}
        "401": {$ref: "#/components/responses/Problem"}
  /api/v1/openapi.yaml:
    get:
      operationId: describeAPI
      summary: Get this OpenAPI document
      responses:
        "200": {description: The OpenAPI document.}
  /healthz:
    get:
      operationId: live
      summary: Liveness
      responses:
        "200": {description: The process is running.}
  /readyz:
    get:
      operationId: ready
      summary: Readiness
      responses:
        "200": {description: The store and Temporal are available.}
        "503": {description: The store or Temporal is unavailable. The body names which.}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200": {description: The metrics.}
components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: "server.token in the service's configuration."}
  parameters:
    Mirror: {name: id, in: path, required: true, schema: {type: string}}
    Identifier: {name: identifier, in: query, description: "An identifier in the form type:id, or its URL. A DOI or an ISBN needs no type prefix.", schema: {type: string}}
    Page: {name: page, in: query, description: "A page URL that contains the title or a curid parameter.", schema: {type: string}}
    Retracted: {name: retracted, in: query, description: Return only retracted works., schema: {type: boolean}}
  responses:
    Mirror:
      description: The mirror. A submission returns 200 if the mirror is current, and 202 otherwise.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Mirror"}
    Problem:
      description: An error.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Problem"}
    Reading:
      description: The history index is being built. Repeat the request after the Retry-After delay.
      headers:
        Retry-After: {required: true, description: The delay in seconds., schema: {type: integer, minimum: 1}}
      content:
        application/json:
          schema:
            type: object
            required: [done, total]
            additionalProperties: false
            properties:
              done: {type: integer}
              total: {type: integer}
    Later:
      description: A transient error. Repeat the request after the Retry-After delay.
      headers:
        Retry-After: {required: true, description: The delay in seconds., schema: {type: integer, minimum: 1}}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Mirror:
      type: object
      required: [id, state, repo_url, clone_url, exists, private, wiki, page_id, title, page_url, done, total, commits, updated_at]
      additionalProperties: false
      properties:
        id: {type: string, description: The mirror's name. It does not change when the page is moved., example: finch-en.wikipedia-11711}
        state: {type: string, enum: [queued, syncing, current, failed, withdrawn]}
        repo_url: {type: string, description: "The URL of the repository's web page, which may not exist yet."}
        clone_url: {type: string}
        exists: {type: boolean, description: Whether clone_url has commits yet.}
        private: {type: boolean, description: Whether a clone requires authentication.}
        imported: {type: boolean, description: "Set if the mirror was imported from an export and has never been compared with its wiki."}
        wiki: {type: string, example: en.wikipedia.org/wiki}
        page_id: {type: integer, format: int64}
        title: {type: string}
        page_url: {type: string}
        done: {type: integer, description: "The number of revisions committed. While total is 0, the number of revisions listed so far."}
        total: {type: integer, description: "The number of revisions on the wiki, or 0 while they are being listed."}
        commits: {type: integer}
        head: {type: string, description: The hash of the latest commit.}
        detail: {type: string, description: "The cause of a failure or a withdrawal, or what a sync is waiting for."}
        updated_at: {type: string, format: date-time}
        redirected_from: {type: string, description: "The title that was submitted, if it is a redirect."}
    Overview:
      type: object
      required: [head, revisions, editors, reverts, unit, periods]
      additionalProperties: false
      properties:
        head: {type: string}
        revisions: {type: integer}
        editors: {type: integer}
        reverts: {type: integer}
        unit: {type: string, enum: [day, week, month, year]}
        periods:
          type: array
          items:
            type: object
            description: The size and the citation counts exclude reverts and reverted edits.
            required: [start, end, size, edits, reverts, citations_added, citations_removed]
            additionalProperties: false
            properties:
              start: {type: string, format: date-time}
              end: {type: string, format: date-time}
              size: {type: integer, description: "The page size in bytes at the end of the period."}
              edits: {type: integer}
              reverts: {type: integer}
              citations_added: {type: integer}
              citations_removed: {type: integer}
    Edit:
      type: object
      required: [revision, time, editor, commit, summary, minor, has_text, size, words_added, words_removed]
      additionalProperties: false
      properties:
        revision: {type: integer, format: int64}
        time: {type: string, format: date-time}
        editor: {type: string, description: Empty if the user name is hidden.}
        uncertain: {type: boolean, description: "Set if the previous revision's text is hidden or missing, so that revision may have made the change."}
        commit: {type: string}
        summary: {type: string}
        minor: {type: boolean}
        has_text: {type: boolean, description: False if the text is hidden or missing.}
        size: {type: integer, description: The size of the text in bytes.}
        words_added: {type: integer}
        words_removed: {type: integer}
        citations_added: {type: integer}
        citations_removed: {type: integer}
        restores: {type: integer, format: int64, description: The ID of the revision that this revert restores.}
        reverted: {type: boolean}
    Blame:
      type: object
      required: [of, authors, passages]
      additionalProperties: false
      properties:
        of: {$ref: "#/components/schemas/Edit"}
        authors:
          type: array
          items:
            type: object
            required: [editor, words, share]
            additionalProperties: false
            properties:
              editor: {type: string, description: Empty in the entry that combines all editors whose names are hidden.}
              words: {type: integer}
              share: {type: number, minimum: 0, maximum: 1}
        passages:
          type: array
          items:
            type: object
            required: [text, revision, time, editor]
            additionalProperties: false
            properties:
              text: {type: string}
              revision: {type: integer, format: int64, description: The ID of the revision that first added the passage.}
              time: {type: string, format: date-time}
              editor: {type: string}
              uncertain: {type: boolean}
    IdentifierType: {type: string, enum: [arxiv, bibcode, doi, handle, isbn, pmc, pmid]}
    Cause: {type: string, enum: [edit, delete, restore, move]}
    Delta:
      type: object
      required: [number, uuid, action, type, id, url, wiki, page_id, title, page_url, cause, revision, time, editor]
      additionalProperties: false
      properties:
        number: {type: integer, format: int64, description: The delta's sequence number in the feed.}
        uuid: {type: string, description: The same UUID appears in a push and in the output of wikiflow citations history.}
        action: {type: string, enum: [add, remove]}
        type: {$ref: "#/components/schemas/IdentifierType"}
        id: {type: string, description: The normalized identifier., example: 10.1038/nature14539}
        written: {type: string, description: "The identifier as the editor wrote it, if its letter case differs from id."}
        url: {type: string}
        wiki: {type: string}
        page_id: {type: integer, format: int64}
        title: {type: string, description: The page's current title.}
        page_url: {type: string}
        cause: {$ref: "#/components/schemas/Cause"}
        revision: {type: integer, format: int64}
        time: {type: string, format: date-time}
        editor: {type: string, description: Empty if the user name is hidden.}
        work: {$ref: "#/components/schemas/Work"}
    Citation:
      type: object
      required: [type, id, url, wiki, page_id, title, page_url, since]
      additionalProperties: false
      properties:
        type: {$ref: "#/components/schemas/IdentifierType"}
        id: {type: string}
        url: {type: string}
        wiki: {type: string}
        page_id: {type: integer, format: int64}
        title: {type: string}
        page_url: {type: string}
        since: {type: string, format: date-time, description: "The time at which the citation was added. If cause is absent, the citation was added at or before this time."}
        cause: {$ref: "#/components/schemas/Cause"}
        revision: {type: integer, format: int64}
        editor: {type: string}
        work: {$ref: "#/components/schemas/Work"}
    Work:
      type: object
      description: Crossref's metadata for a DOI. It is absent until the DOI has been looked up.
      required: [lookup, retracted]
      additionalProperties: false
      properties:
        lookup: {type: string, enum: [found, other_agency, not_found, failed]}
        agency: {type: string, example: datacite}
        title: {type: string}
        journal: {type: string}
        year: {type: integer}
        retracted: {type: boolean}
        notices:
          type: array
          items:
            type: object
            required: [type, doi]
            additionalProperties: false
            properties:
              type: {type: string, example: retraction}
              doi: {type: string}
              date: {type: string}
              source: {type: string}
    Status:
      type: object
      required: [rules, sources]
      additionalProperties: false
      properties:
        rules:
          type: array
          items:
            type: object
            required: [name, task, state, backlog, deferred, oldest_seconds, rate, done, failures, parked]
            additionalProperties: false
            properties:
              name: {type: string}
              task: {type: string}
              state: {type: string, enum: [running, paused, waiting, removed]}
              detail: {type: string, description: The reason why the rule is waiting.}
              backlog: {type: integer, description: The number of events that are neither completed nor dead-lettered.}
              deferred: {type: integer, description: The number of events in the backlog that are deferred until a later time.}
              oldest_seconds: {type: number}
              rate: {type: number, description: "Events completed per second, averaged over about the last ten seconds."}
              done: {type: integer}
              failures: {type: integer, description: The number of failed attempts.}
              parked: {type: integer}
              outcomes: {type: object, additionalProperties: {type: integer}, description: "Counters of the rule's task, such as the number of duplicates."}
        sources:
          type: array
          items:
            type: object
            required: [name, received, dropped, invalid, unmatched]
            additionalProperties: false
            properties:
              name: {type: string}
              received: {type: integer}
              dropped: {type: integer, description: The number of canary and duplicate events.}
              invalid: {type: integer}
              last_invalid: {type: string, description: The validation error of the last invalid event.}
              unmatched: {type: integer, description: The number of events that matched no rule.}
              heard_at: {type: string, format: date-time}
              problem: {type: string, description: The error that currently prevents reading from the source.}
    Parked:
      type: object
      required: [id, rule, event_id, topic, received_at, attempts, error, parked_at]
      additionalProperties: false
      properties:
        id: {type: integer, format: int64}
        rule: {type: string}
        event_id: {type: string}
        topic: {type: string}
        received_at: {type: string, format: date-time}
        attempts: {type: integer}
        error: {type: string}
        parked_at: {type: string, format: date-time}
        workflow_id: {type: string, description: The ID of the RetryEvent workflow of the event.}
    Problem:
      type: object
      required: [code, error]
      additionalProperties: false
      properties:
        code:
          type: string
          enum: [bad_request, unauthorized, not_allowed, private, blocked, no_page, not_found, withdrawn, throttled, busy, wiki_unavailable, internal]
        error: {type: string, description: "A human-readable message with the cause and the remedy."}
