openapi: 3.0.3
info:
  title: ci-farm
  version: "1"
  description: |
    What is unknown is left out, never zero. Clients must tolerate new fields, states, verdicts and
    kinds, so no reply is closed and `x-extensible-enum` has only the words known so far. Runs and
    jobs share one sequence of ids. A GET route serves HEAD too. A list gives `next` as the `cursor`
    of its following page, and may be short although it has one.
servers:
  - url: http://127.0.0.1:8470
security:
  - token: []
tags:
  - {name: runs}
  - {name: jobs}
  - {name: fleet}
  - {name: results}
  - {name: projects}
  - {name: access}
  - {name: server}
  - {name: agents, description: What ci-agent calls. docs/architecture.md has the rules.}

x-shorthands:
  types:
    - &text {type: string}
    - &int {type: integer}
    - &number {type: number}
    - &flag {type: boolean}
    - &texts {type: array, items: *text}
    - &ints {type: array, items: *int}
    - &variables {type: object, additionalProperties: *text}
    - &time {type: integer, format: int64, description: Milliseconds since 1970.}
    - &bytes {type: integer, format: int64, description: Bytes.}
    - &duration {oneOf: [*text, *number], description: "Seconds, or the likes of 10m."}
    - &digest {type: string, pattern: "^[0-9a-f]{64}$"}
    - &signature {type: string, description: "A failure's, a 63-bit number."}
    - &command {oneOf: [*text, *texts]}
    - &attrs {$ref: "#/components/schemas/Attributes"}
    - &counts {$ref: "#/components/schemas/Counts"}
    - &device {$ref: "#/components/schemas/Device"}
    - &devices {type: array, items: *device}
    - &kind {$ref: "#/components/schemas/Kind"}
    - &state {$ref: "#/components/schemas/State"}
    - &status {$ref: "#/components/schemas/Status"}
    - &verdict {$ref: "#/components/schemas/Verdict"}
  parameters:
    - &id {name: id, in: path, required: true, schema: *int}
    - &name {name: name, in: path, required: true, schema: *text}
    - &bundle {name: digest, in: path, required: true, schema: *digest, description: b2sum -l 256}
    - &project {name: project, in: query, schema: *text}
    - &suite {name: suite, in: query, schema: *text}
    - &branch {name: branch, in: query, schema: *text}
    - &days {name: days, in: query, schema: *int}
    - &of-device {name: device, in: query, schema: *int}
    - &in-state {name: state, in: query, schema: *text}
    - &where {name: where, in: query, schema: *text, description: "A selector, or words to find."}
    - &group {name: group, in: query, schema: {enum: [device, model, vendor, driver, endian]}}
    - &differing {name: differing, in: query, schema: {enum: [0, 1]}}
    - &limit {name: limit, in: query, schema: {type: integer, minimum: 1}}
    - &cursor {name: cursor, in: query, schema: *int}
    - &attempt {name: attempt, in: query, schema: *int, description: From 1; by default the last.}
    - &offset {name: offset, in: query, schema: *bytes}
    - &wait {name: wait, in: query, schema: *duration, description: The longest wait for news.}
    - &path {name: path, in: query, required: true, schema: *text}
    - &range {name: Range, in: header, schema: *text}
    - &fence {name: CI-Farm-Attempt-Token, in: header, required: true, schema: *text}
  bodies:
    - &error {$ref: "#/components/responses/Error"}
    - &binary {content: {application/octet-stream: {}}}
    - &download
      "200": {description: The bytes., content: {application/octet-stream: {}}}
      "206": {description: The range., content: {application/octet-stream: {}}}
      default: *error

paths:
  # ---- Runs ----

  /api/v1/runs:
    get:
      operationId: listRuns
      summary: Runs, newest first, without their jobs
      tags: [runs]
      x-roles: [admin, read, submit]
      parameters: [
        *project, *branch, *in-state,
        {name: commit, in: query, schema: *text, description: Or its first digits.},
        {name: verdict, in: query, schema: *verdict}, *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/Runs"}, default: *error}
    post:
      operationId: submitRun
      summary: Submit a job file; answered once the run is on disk
      description: >-
        A repeated Idempotency-Key gives the same run, or 422 if the body differs. A full queue
        gives 503, and a full disk 507.
      tags: [runs]
      x-roles: [admin, submit]
      parameters: [
        {name: dry_run, in: query, schema: {enum: [0, 1]}},
        {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 255}},
      ]
      requestBody: {$ref: "#/components/requestBodies/Submission"}
      responses:
        "201": {$ref: "#/components/responses/Run"}
        "200": {$ref: "#/components/responses/DryRun"}
        default: *error
  /api/v1/runs/{id}:
    get:
      operationId: getRun
      summary: A run; with wait, as soon as it is done
      description: >-
        With status, limit or cursor it has a page of its jobs, the worst first. With since, a run
        that is not done has a position and only the jobs that changed, and may have no counts.
      tags: [runs]
      x-roles: [admin, read, submit]
      parameters: [
        *id, *wait, *limit, *cursor,
        {name: status, in: query, schema: *text, description: A verdict or a state of jobs.},
        {name: since, in: query, schema: *text,
         description: The position of the previous answer; now for no changes; 0 for all jobs.},
        {name: also, in: query, schema: *text,
         description: "With since: up to 100 ids of jobs to include anyway, separated by commas."},
      ]
      responses: {"200": {$ref: "#/components/responses/Run"}, default: *error}
  /api/v1/runs/{id}/cancel:
    post:
      operationId: cancelRun
      summary: Cancel a run, unless it is done
      tags: [runs]
      x-roles: [admin, submit]
      parameters: [*id]
      responses: {"200": {$ref: "#/components/responses/Run"}, default: *error}
  /api/v1/runs/{id}/retry:
    post:
      operationId: retryRun
      summary: Make a new run of the jobs that did not pass
      tags: [runs]
      x-roles: [admin, submit]
      parameters: [*id]
      responses: {"201": {$ref: "#/components/responses/Run"}, default: *error}
  /api/v1/queue:
    get:
      operationId: listQueue
      summary: The jobs that are not done, oldest first
      tags: [runs]
      x-roles: [admin, read, submit]
      parameters: [*project, *suite, *in-state, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Jobs"}, default: *error}
  /api/v1/sources/{digest}:
    get:
      operationId: getSource
      summary: Whether the server has a source bundle
      tags: [runs]
      x-roles: [admin, submit]
      parameters: [*bundle]
      responses: {"200": {$ref: "#/components/responses/Source"}, default: *error}
    put:
      operationId: putSource
      summary: Upload a .tar.zst of up to 16 GiB
      tags: [runs]
      x-roles: [admin, submit]
      parameters: [*bundle]
      requestBody: *binary
      responses: {"201": {$ref: "#/components/responses/Source"}, default: *error}

  # ---- Jobs ----

  /api/v1/jobs/{id}:
    get:
      operationId: getJob
      summary: A job, with the history of its attempts
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id]
      responses: {"200": {$ref: "#/components/responses/Job"}, default: *error}
  /api/v1/jobs/{id}/retry:
    post:
      operationId: retryJob
      summary: Make a new run that repeats one finished job from its stored inputs
      tags: [jobs]
      x-roles: [admin, submit]
      parameters: [*id]
      responses: {"201": {$ref: "#/components/responses/Run"}, default: *error}
  /api/v1/jobs/{id}/recipe:
    get:
      operationId: getRecipe
      summary: A job's command and environment
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id]
      responses: {"200": {$ref: "#/components/responses/Recipe"}, default: *error}
  /api/v1/jobs/{id}/tests:
    get:
      operationId: listResults
      summary: All test results
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Results"}, default: *error}
  /api/v1/jobs/{id}/failures:
    get:
      operationId: listFailures
      summary: Failing results with their traces, in the report's order
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Results"}, default: *error}
  /api/v1/jobs/{id}/log:
    get:
      operationId: getLog
      summary: The log so far; 410 once retention has removed it
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *offset, *wait, *range]
      responses:
        "200": {$ref: "#/components/responses/Log"}
        "206": {$ref: "#/components/responses/Log"}
        default: *error
  /api/v1/jobs/{id}/log/lines:
    get:
      operationId: countLogLines
      summary: A log's length; from an offset, the lines that end in each 64 KiB
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *offset]
      responses: {"200": {$ref: "#/components/responses/LogScan"}, default: *error}
  /api/v1/jobs/{id}/log/search:
    get:
      operationId: searchLog
      summary: The offsets of the lines that have a text, or a sign of failure
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [
        *id, *attempt, *offset, *limit, {name: q, in: query, schema: *text},
        {name: for, in: query, schema: {enum: [failure, error]}},
      ]
      responses: {"200": {$ref: "#/components/responses/LogScan"}, default: *error}
  /api/v1/jobs/{id}/artifacts:
    get:
      operationId: listArtifacts
      summary: The list of its artifacts
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Files"}, default: *error}
  /api/v1/jobs/{id}/artifacts/bundle:
    get:
      operationId: getArtifacts
      summary: Its artifacts as a .tar.zst
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *offset, *range]
      responses: *download
  /api/v1/jobs/{id}/artifacts/file:
    get:
      operationId: getArtifact
      summary: One of its artifacts
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *path, *attempt, *offset, *range]
      responses: *download
  /api/v1/jobs/{id}/reports:
    get:
      operationId: listReports
      summary: The list of its raw reports
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Files"}, default: *error}
  /api/v1/jobs/{id}/reports/bundle:
    get:
      operationId: getReports
      summary: Its raw reports as a .tar.zst
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *attempt, *offset, *range]
      responses: *download
  /api/v1/jobs/{id}/reports/file:
    get:
      operationId: getReport
      summary: One of its raw reports
      tags: [jobs]
      x-roles: [admin, read, submit]
      parameters: [*id, *path, *attempt, *offset, *range]
      responses: *download

  # ---- The fleet ----

  /api/v1/devices:
    get:
      operationId: listDevices
      summary: Every device, and problems with drivers
      description: With limit or cursor, a page by id. Only the first has the problems.
      tags: [fleet]
      x-roles: [admin, read, submit]
      parameters: [*limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Devices"}, default: *error}
  /api/v1/devices/{id}:
    get:
      operationId: getDevice
      summary: A device, with its events, newest first
      tags: [fleet]
      x-roles: [admin, read]
      parameters: [*id, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/DeviceHistory"}, default: *error}
  /api/v1/devices/{id}/{order}:
    post:
      operationId: orderDevice
      summary: Take a device out of service, or put it back
      tags: [fleet]
      x-roles: [admin]
      parameters: [
        *id, {name: order, in: path, required: true, schema: {$ref: "#/components/schemas/Verb"}},
      ]
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Devices"}, default: *error}
  /api/v1/hosts:
    get:
      operationId: listHosts
      summary: Every host
      tags: [fleet]
      x-roles: [admin, read]
      responses: {"200": {$ref: "#/components/responses/Hosts"}, default: *error}
  /api/v1/hosts/{id}/{order}:
    post:
      operationId: orderHost
      summary: The same for all the devices of a host
      tags: [fleet]
      x-roles: [admin]
      parameters: [
        *id, {name: order, in: path, required: true, schema: {$ref: "#/components/schemas/Verb"}},
      ]
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Devices"}, default: *error}
  /api/v1/hosts/{id}/stop:
    post:
      operationId: stopHost
      summary: Have its agent finish its jobs and then exit
      tags: [fleet]
      x-roles: [admin]
      parameters: [*id]
      responses: {"200": {$ref: "#/components/responses/Devices"}, default: *error}
  /api/v1/pools:
    get:
      operationId: listPools
      summary: Slurm pools, with their allocations and last errors
      tags: [fleet]
      x-roles: [admin]
      responses: {"200": {$ref: "#/components/responses/Pools"}, default: *error}
  /api/v1/farm:
    get:
      operationId: getFarm
      summary: Hosts with their devices, the troubled first
      tags: [fleet]
      x-roles: [admin, read]
      parameters: [*where, *in-state, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Farm"}, default: *error}
  /api/v1/stamp:
    get:
      operationId: getStamp
      summary: A word that changes with any run, job or device's state
      tags: [fleet]
      x-roles: [admin, read]
      responses: {"200": {$ref: "#/components/responses/Stamp"}, default: *error}

  # ---- Results ----

  /api/v1/runs/{id}/explain:
    get:
      operationId: explain
      summary: Why a run or a job failed, where, and since when
      tags: [results]
      x-roles: [admin, read, submit]
      parameters: [*id]
      responses: {"200": {$ref: "#/components/responses/Explanation"}, default: *error}
  /api/v1/runs/{id}/table:
    get:
      operationId: getRunTable
      summary: A run's tests by device
      tags: [results]
      x-roles: [admin, read, submit]
      parameters: [*id, *suite, *differing, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Table"}, default: *error}
  /api/v1/runs/{id}/export:
    get:
      operationId: exportRun
      summary: A run as a file for other tools
      tags: [results]
      x-roles: [admin, read, submit]
      parameters: [*id, {name: format, in: query, schema: {enum: [junit, markdown]}}]
      responses:
        "200": {description: The file., content: {application/xml: {}, text/markdown: {}}}
        default: *error
  /api/v1/compare:
    get:
      operationId: compare
      summary: Two runs, or two devices
      tags: [results]
      x-roles: [admin, read]
      parameters: [
        {name: runs, in: query, schema: *text, description: "Two ids, as A,B."},
        {name: devices, in: query, schema: *text, description: The same.},
        {name: run, in: query, schema: *int, description: In which to compare the devices.},
        *project, *suite, *differing, *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/Table"}, default: *error}
  /api/v1/search:
    get:
      operationId: search
      summary: Jobs that failed with a text or a signature
      tags: [results]
      x-roles: [admin, read]
      parameters: [
        {name: text, in: query, schema: *text}, {name: signature, in: query, schema: *signature},
        *project, *suite, *branch, *days, *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/Search"}, default: *error}
  /api/v1/tests:
    get:
      operationId: listTests
      summary: Tests by name
      tags: [results]
      x-roles: [admin, read]
      parameters: [
        {name: name, in: query, schema: *text},
        {name: match, in: query, schema: *text, description: "A part of a name, or a pattern."},
        *project, *suite, *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/Tests"}, default: *error}
  /api/v1/tests/flakiest:
    get:
      operationId: listFlakiestTests
      summary: Tests by their number of flakes
      tags: [results]
      x-roles: [admin, read]
      parameters: [*project, *suite, *days, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Tests"}, default: *error}
  /api/v1/tests/slowest:
    get:
      operationId: listSlowestTests
      summary: Tests by their time in each suite's latest run
      tags: [results]
      x-roles: [admin, read]
      parameters: [*project, *suite, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Tests"}, default: *error}
  /api/v1/tests/{id}/history:
    get:
      operationId: getTestHistory
      summary: A test's results, newest first
      tags: [results]
      x-roles: [admin, read]
      parameters: [
        *id, *of-device, *branch,
        {name: days, in: query, schema: *int, description: "The page spans the last so many days in
          UTC. If its first result is older, it spans as many that end with that result's."},
        {name: brief, in: query, schema: {enum: [0, 1]}, description: "With 1, a result's device has
          no attrs if they are those of the page's result before it on that device."},
        *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/TestHistory"}, default: *error}
  /api/v1/rates:
    get:
      operationId: listRates
      summary: Pass rates by device
      tags: [results]
      x-roles: [admin, read, submit]
      parameters: [
        *project, *suite, *branch, *days, {name: format, in: query, schema: {enum: [json, csv]}},
      ]
      responses: {"200": {$ref: "#/components/responses/Rates"}, default: *error}
  /api/v1/trends:
    get:
      operationId: getTrends
      summary: Pass rates by day and suite
      tags: [results]
      x-roles: [admin, read]
      parameters: [*project, *suite, *branch, *days, *group, *where, *limit, *cursor]
      responses: {"200": {$ref: "#/components/responses/Trends"}, default: *error}
  /api/v1/grid:
    get:
      operationId: getGrid
      summary: Commits by devices
      tags: [results]
      x-roles: [admin, read]
      parameters: [
        *project, *suite, *branch, *group, *where,
        {name: column, in: query, schema: *int, description: The next_column of the page before.},
        *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/Grid"}, default: *error}
  /api/v1/names:
    get:
      operationId: listNames
      summary: Projects, and the suites and branches with recent results
      tags: [results]
      x-roles: [admin, read]
      parameters: [*project]
      responses: {"200": {$ref: "#/components/responses/Names"}, default: *error}
  /api/v1/badge.svg:
    get:
      operationId: getBadge
      summary: A project's last verdict, or a device's pass rate
      tags: [results]
      x-roles: [admin, read]
      parameters: [*project, *suite, *branch, *of-device, *days]
      responses: {"200": {description: The badge., content: {image/svg+xml: {}}}, default: *error}

  # ---- Projects ----

  /api/v1/projects:
    get:
      operationId: listProjects
      summary: The projects that have settings or secrets
      tags: [projects]
      x-roles: [admin]
      responses: {"200": {$ref: "#/components/responses/Projects"}, default: *error}
    post:
      operationId: addProject
      summary: Register a project
      tags: [projects]
      x-roles: [admin]
      requestBody: {$ref: "#/components/requestBodies/Project"}
      responses: {"201": {$ref: "#/components/responses/Project"}, default: *error}
  /api/v1/projects/{name}:
    get:
      operationId: getProject
      summary: A project, with its latest triggers, webhooks and undelivered letters
      tags: [projects]
      x-roles: [admin]
      parameters: [*name, *limit]
      responses: {"200": {$ref: "#/components/responses/Project"}, default: *error}
    patch:
      operationId: changeProject
      summary: Change settings; null restores a default
      tags: [projects]
      x-roles: [admin]
      parameters: [*name]
      requestBody: {$ref: "#/components/requestBodies/Project"}
      responses: {"200": {$ref: "#/components/responses/Project"}, default: *error}
    delete:
      operationId: removeProject
      summary: Remove its settings and secrets; its runs stay
      tags: [projects]
      x-roles: [admin]
      parameters: [*name]
      responses: {"200": {$ref: "#/components/responses/Project"}, default: *error}
  /api/v1/hooks/{name}:
    post:
      operationId: receiveWebhook
      summary: A webhook of GitHub, GitLab or Gitea, proved by the project's secret
      tags: [projects]
      security: []
      parameters: [*name]
      requestBody: {$ref: "#/components/requestBodies/Webhook"}
      responses: {"200": {$ref: "#/components/responses/Outcome"}, default: *error}
  /api/v1/approvals:
    get:
      operationId: listApprovals
      summary: Commits from forks that wait
      tags: [projects]
      x-roles: [admin]
      parameters: [*project]
      responses: {"200": {$ref: "#/components/responses/Approvals"}, default: *error}
  /api/v1/approvals/{commit}:
    post:
      operationId: approve
      summary: Let one run
      tags: [projects]
      x-roles: [admin]
      parameters: [
        {name: commit, in: path, required: true, schema: {type: string, minLength: 12}}, *project,
      ]
      responses: {"200": {$ref: "#/components/responses/Approvals"}, default: *error}
  /api/v1/secrets:
    get:
      operationId: listSecrets
      summary: Names and times; no route gives a value
      tags: [projects]
      x-roles: [admin]
      parameters: [*project]
      responses: {"200": {$ref: "#/components/responses/Secrets"}, default: *error}
  /api/v1/secrets/{name}:
    put:
      operationId: setSecret
      summary: Set a secret
      tags: [projects]
      x-roles: [admin]
      parameters: [*name, {name: project, in: query, required: true, schema: *text}]
      requestBody: {$ref: "#/components/requestBodies/Secret"}
      responses: {"200": {$ref: "#/components/responses/Secret"}, default: *error}
    delete:
      operationId: removeSecret
      summary: Remove a secret
      tags: [projects]
      x-roles: [admin]
      parameters: [*name, {name: project, in: query, required: true, schema: *text}]
      responses: {"200": {$ref: "#/components/responses/Secret"}, default: *error}

  # ---- Access ----

  /api/v1/tokens:
    get:
      operationId: listTokens
      summary: Tokens, without their secrets
      tags: [access]
      x-roles: [admin]
      parameters: [{name: role, in: query, schema: *text}, *project]
      responses: {"200": {$ref: "#/components/responses/Tokens"}, default: *error}
    post:
      operationId: createToken
      summary: Make a token, which is shown this once
      tags: [access]
      x-roles: [admin]
      requestBody: {$ref: "#/components/requestBodies/Token"}
      responses: {"201": {$ref: "#/components/responses/Token"}, default: *error}
  /api/v1/tokens/{name}:
    delete:
      operationId: revokeToken
      summary: Revoke a token
      tags: [access]
      x-roles: [admin]
      parameters: [*name]
      responses: {"200": {$ref: "#/components/responses/Token"}, default: *error}
  /api/v1/audit:
    get:
      operationId: listAudit
      summary: Who changed what, newest first
      tags: [access]
      x-roles: [admin]
      parameters: [
        {name: token, in: query, schema: *text, description: Its name.}, *project, *limit, *cursor,
      ]
      responses: {"200": {$ref: "#/components/responses/Audit"}, default: *error}
  /api/v1/sign-in-codes:
    post:
      operationId: createSignInCode
      summary: Make a code that signs one browser in, within a day
      tags: [access]
      x-roles: [admin, read]
      responses: {"201": {$ref: "#/components/responses/Code"}, default: *error}
  /api/v1/session:
    get:
      operationId: getSession
      summary: The caller's rights
      tags: [access]
      security: []
      responses: {"200": {$ref: "#/components/responses/Rights"}, default: *error}
    post:
      operationId: openSession
      summary: Trade a token or a code for a cookie
      tags: [access]
      x-roles: [admin, read, sign-in]
      responses: {"201": {$ref: "#/components/responses/Rights"}, default: *error}
    delete:
      operationId: closeSession
      summary: Sign out
      tags: [access]
      security: []
      parameters: [{name: CI-Farm-Page, in: header, required: true, schema: *text}]
      responses: {"200": {$ref: "#/components/responses/Rights"}, default: *error}

  # ---- The server ----

  /healthz:
    get:
      operationId: getHealth
      summary: 200 once the server is ready
      tags: [server]
      security: []
      responses: {"200": {$ref: "#/components/responses/Health"}, default: *error}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      tags: [server]
      x-roles: [admin, read]
      responses:
        "200": {description: The text format 0.0.4., content: {text/plain: {}}}
        default: *error
  /:
    get:
      operationId: getDashboard
      summary: The dashboard, whose files hold no data
      tags: [server]
      security: []
      responses: {"200": {description: Its page., content: {text/html: {}}}, default: *error}
  /assets/{name}:
    get:
      operationId: getAsset
      summary: A file of the dashboard
      tags: [server]
      security: []
      parameters: [*name]
      responses:
        "200": {description: The file., content: {text/css: {}, text/javascript: {},
          image/svg+xml: {}}}
        default: *error

  # ---- Agents ----

  /api/v1/agent/enrol:
    post:
      operationId: enrol
      summary: Trade an enrolment token for the host's own
      tags: [agents]
      x-roles: [enrol]
      requestBody: {$ref: "#/components/requestBodies/Enrolment"}
      responses: {"201": {$ref: "#/components/responses/HostToken"}, default: *error}
  /api/v1/agent/sync:
    post:
      operationId: sync
      summary: The long poll; 409 tells a clone that it has been replaced
      tags: [agents]
      x-roles: [agent]
      requestBody: {$ref: "#/components/requestBodies/Poll"}
      responses: {"200": {$ref: "#/components/responses/DesiredState"}, default: *error}
  /api/v1/agent/sources/{digest}:
    get:
      operationId: fetchBundle
      summary: A source or an input of one of the host's attempts
      tags: [agents]
      x-roles: [agent]
      parameters: [*bundle, *offset, *range]
      responses: *download
  /api/v1/agent/attempts/{id}/log:
    put:
      operationId: appendLog
      summary: Add to a log; here and below, 410 says that the attempt is over
      tags: [agents]
      x-roles: [agent]
      parameters: [*id, *fence, *offset]
      requestBody: *binary
      responses: {"200": {$ref: "#/components/responses/LogLength"}, default: *error}
  /api/v1/agent/attempts/{id}/artifacts:
    put:
      operationId: putArtifacts
      summary: Add a piece to the bundle of artifacts
      tags: [agents]
      x-roles: [agent]
      parameters: [
        *id, *fence, *offset, {name: digest, in: query, required: true, schema: *digest},
        {name: size, in: query, required: true, schema: *bytes},
      ]
      requestBody: *binary
      responses: {"200": {$ref: "#/components/responses/Piece"}, default: *error}
  /api/v1/agent/attempts/{id}/reports:
    put:
      operationId: putReports
      summary: Add a piece to the bundle of reports
      tags: [agents]
      x-roles: [agent]
      parameters: [
        *id, *fence, *offset, {name: digest, in: query, required: true, schema: *digest},
        {name: size, in: query, required: true, schema: *bytes},
      ]
      requestBody: *binary
      responses: {"200": {$ref: "#/components/responses/Piece"}, default: *error}
  /api/v1/agent/attempts/{id}/finish:
    post:
      operationId: finish
      summary: End an attempt; once this is answered, the agent may drop its spool
      tags: [agents]
      x-roles: [agent]
      parameters: [*id, *fence]
      requestBody: {$ref: "#/components/requestBodies/Finish"}
      responses:
        "200": {$ref: "#/components/responses/Nothing"}
        "409": {$ref: "#/components/responses/Incomplete"}
        default: *error

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        An operation's x-roles may call it. A submit token is kept to its own project.
        With --public, the GET routes of the role read need no token. A browser may send the cookie
        from POST /api/v1/session instead, and with a change the header CI-Farm-Page.

  requestBodies:
    Submission:
      required: true
      content: {application/json: {schema: {
        type: object, required: [suites], properties: {
          project: *text, suites: {type: object, description: As in job-file.schema.json.},
          env: *variables, git: {type: object, properties: {url: *text, revision: *text}},
          main_branch: *text, cancel_older: *flag, source: *digest, branch: *text, commit: *text,
          dirty: *flag, origin: *text, untrusted: *flag,
      }}}}
    Order:
      content: {application/json: {schema: {
        type: object, properties: {note: *text, for: *duration},
      }}}
    Project:
      required: true
      content:
        application/json:
          schema:
            type: object
            description: docs/triggers.md has the meanings and the defaults.
            properties:
              name: {type: string, description: Of a new project.}
              git_url: &setting {type: string, nullable: true}
              job_file: *setting
              credential: *setting
              poll: {oneOf: [*setting, *number]}
              branches: {type: array, nullable: true, items: *text}
              schedules:
                type: array
                nullable: true
                items: {anyOf: [*text, {$ref: "#/components/schemas/Schedule"}]}
              cancel_older: &switch {type: boolean, nullable: true}
              weight: {type: integer, nullable: true, minimum: 1, maximum: 1000}
              forge: {type: string, nullable: true, enum: [github, gitlab, gitea, null]}
              api_url: *setting
              repository: *setting
              forge_token: *setting
              announce_url: *setting
              announce_devices: *switch
              new_webhook_secret: *flag
    Webhook:
      required: true
      content: {application/json: {}, application/x-www-form-urlencoded: {}}
    Secret:
      required: true
      content: {application/json: {schema: {
        type: object, required: [value], properties: {value: *text},
      }}}
    Token:
      required: true
      content: {application/json: {schema: {
        type: object, required: [name, role], properties: {
          name: *text, role: {enum: [admin, submit, read, enrol]}, project: *text, for: *duration,
      }}}}
    Enrolment:
      required: true
      content: {application/json: {schema: {
        type: object, required: [name], properties: {name: *text},
      }}}
    Poll:
      required: true
      content: {application/json: {schema: {
        type: object, required: [start, sequence, held, inventory_digest], properties: {
          start: *text, generation: *int, sequence: *int, leaving: *flag, finishing: *flag,
          one_job: *flag, time_left_ms: *int,
          held: {type: array, items: {type: object, properties: {
            token: *text, state: *text, device: *text, commit: *text,
          }}},
          health: {type: object, additionalProperties: {type: object, properties: {
            state: *text, reason: {type: string, nullable: true},
            readings: {$ref: "#/components/schemas/Readings"},
          }}},
          inventory_digest: *text,
          inventory: {type: object, properties: {
            devices: {type: array, items: {type: object, properties: {
              key: *text, aliases: *texts, slots: *int, attrs: *attrs,
            }}},
            problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}, serial: *flag,
          }},
      }}}}
    Finish:
      required: true
      description: >-
        JSON lines: the outcome (common/protocol/outcome.h), then a test result on each
        (common/protocol/result.h).
      content: {application/jsonl: {}}

  responses:
    Error:
      description: What is wrong and what to do. If Retry-After is set, try again after that.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Health:
      description: It is ready.
      content: {application/json: {schema: {
        type: object, required: [status], properties: {status: *text},
      }}}
    Run:
      description: The run.
      content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
    Runs:
      description: A page.
      content: {application/json: {schema: {
        type: object, required: [runs], properties: {
          runs: {type: array, items: {$ref: "#/components/schemas/Run"}}, next: *int,
      }}}}
    DryRun:
      description: With dry_run, the jobs that it would make, each with up to 100 of its devices.
      content: {application/json: {schema: {
        type: object, required: [jobs], properties: {
          jobs: {type: array, items: {type: object, properties: {
            suite: *text, shard: *int, shards: *int, where: *text, group: *text, platform: *text,
            needs: *texts, reason: *text, devices: *devices,
          }}},
          left_out: *texts,
      }}}}
    Source:
      description: The server has it.
      content: {application/json: {schema: {
        type: object, required: [source, size], properties: {source: *digest, size: *bytes},
      }}}
    Job:
      description: The job.
      content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
    Jobs:
      description: A page.
      content: {application/json: {schema: {
        type: object, required: [jobs], properties: {
          jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}, next: *int,
      }}}}
    Recipe:
      description: The recipe; rerun is a command line that repeats the job.
      content: {application/json: {schema: {
        type: object, required: [project, env, timeout_ms], properties: {
          project: *text, branch: *text, commit: *text, dirty: *flag, run: *command, builtin: *text,
          env: *variables, secrets: *texts, reports: *texts, timeout_ms: *int, rerun: *text,
          command: *text, git_revision: *text, git_commit: *text,
      }}}}
    Results:
      description: A page.
      content: {application/json: {schema: {
        type: object, required: [tests], properties: {
          tests: {type: array, items: {allOf: [{$ref: "#/components/schemas/Result"}],
              required: [name], properties: {
            name: *text,
          }}},
          next: *int,
      }}}}
    Log:
      description: The bytes as they were printed, with secrets masked.
      headers:
        CI-Farm-Attempt: {required: true, schema: *int}
        CI-Farm-Log-Complete: {required: true, schema: *flag}
      content: {text/plain: {}}
    LogScan:
      description: A scan reads at most 32 MiB, and gives next as the offset to go on from.
      content: {application/json: {schema: {
        type: object, required: [length, complete], properties: {
          length: *bytes, complete: *flag, attempt: *int, lines: *ints, matches: *ints, next: *int,
      }}}}
    Files:
      description: A page, with the digest and size of the bundle.
      content: {application/json: {schema: {
        type: object, required: [files], properties: {
          files: {type: array, items: {type: object, properties: {
            path: *text, type: {enum: [file, folder, link]}, target: *text, mode: *text,
            size: *bytes,
          }}},
          digest: *digest, size: *bytes, next: *int,
      }}}}
    Devices:
      description: The devices.
      content: {application/json: {schema: {
        type: object, required: [devices], properties: {
          devices: *devices, problems: {type: array, items: {$ref: "#/components/schemas/Problem"}},
          next: *int,
      }}}}
    DeviceHistory:
      description: The device.
      content: {application/json: {schema: {
        allOf: [{$ref: "#/components/schemas/Device"}], required: [events], properties: {
          events: {type: array, items: {type: object, properties: {
            id: *int, at: *time, kind: *text, text: *text, by: *text,
          }}},
          next: *int,
          latest_jobs: {type: array, items: {allOf: [{$ref: "#/components/schemas/Job"}],
            properties: {branch: *text, commit: *text, dirty: *flag}}},
      }}}}
    Hosts:
      description: The hosts.
      content: {application/json: {schema: {
        type: object, required: [hosts, device_count], properties: {
          hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}, device_count: *int,
      }}}}
    Pools:
      description: Each pool's device stands for it; wanted is the allocations that jobs wait for.
      content: {application/json: {schema: {
        type: object, required: [pools], properties: {
          pools: {type: array, items: {type: object, required: [name, state], properties: {
            name: *text, state: {type: string, x-extensible-enum: [idle, active, failing, closed]},
            device: *int, max: *int, wanted: *int, failures: *int, retry_at: *time,
            last_error: {type: object, properties: {message: *text, at: *time}},
            allocations: {type: array, items: {type: object, properties: {
              slurm_job: *int, state: *text, reason: *text, host: *text, online: *flag,
              attempts: *int,
            }}},
          }}},
      }}}}
    Farm:
      description: A page; states and jobs count the whole farm.
      content: {application/json: {schema: {
        type: object, required: [hosts, host_count], properties: {
          hosts: {type: array, items: {$ref: "#/components/schemas/Host"}}, host_count: *int,
          hosts_with_problems: *int, states: {type: object, additionalProperties: *int},
          jobs: {type: object, properties: {queued: *int, running: *int}}, next: *int,
      }}}}
    Stamp:
      description: The stamp.
      content: {application/json: {schema: {
        type: object, required: [stamp, device_count], properties: {
          stamp: *text, device_count: *int,
      }}}}
    Explanation:
      description: docs/findings.md has the meanings.
      content: {application/json: {schema: {
        type: object, required: [run, state, findings], properties: {
          run: *int, job: *int, state: *state, verdict: *verdict, main_branch: *text, commit: *text,
          dirty: *flag, truncated: *flag,
          findings: {type: array, items: {$ref: "#/components/schemas/Finding"}},
          expected: {$ref: "#/components/schemas/Listing"},
          stale: {$ref: "#/components/schemas/Listing"},
          flaky: {$ref: "#/components/schemas/Listing"},
          fixed: {$ref: "#/components/schemas/Listing"},
          newly_skipped: {$ref: "#/components/schemas/Listing"},
          vanished: {$ref: "#/components/schemas/Listing"},
          totals: {type: object, additionalProperties: *int},
          baselines: {type: array, items: {type: object, properties: {
            suite: *text, job: *int, device: *int, run: *int, branch: *text, commit: *text,
            same_driver: *flag, last_good: {$ref: "#/components/schemas/Mention"},
          }}},
          device_unused: {type: array, items: {type: object, properties: {
            job: *int, suite: *text, device: *device,
          }}},
          unjudged: {type: array, items: {type: object, properties: {
            job: *int, suite: *text, state: *state, verdict: *verdict, reason: *text,
          }}},
      }}}}
    Table:
      description: A page. Columns with one set are compared, and cells match the columns.
      content: {application/json: {schema: {
        type: object, required: [columns, rows], properties: {
          columns: {type: array, items: {type: object, properties: {
            run: *int, device: *device, set: *int,
            jobs: {type: array, items: {allOf: [{$ref: "#/components/schemas/Mention"}],
                properties: {
              id: *int, suite: *text,
            }}},
          }}},
          rows: {type: array, items: {allOf: [{$ref: "#/components/schemas/Test"}], properties: {
            differs: *flag,
            cells: {type: array, items: {allOf: [{$ref: "#/components/schemas/Result"}],
                properties: {
              job: *int,
            }}},
          }}},
          next: *int,
      }}}}
    Search:
      description: A page, which the breakdown by attribute covers.
      content: {application/json: {schema: {
        allOf: [{$ref: "#/components/schemas/Claim"}], required: [matches], properties: {
          matches: {type: array, items: {allOf: [{$ref: "#/components/schemas/Sighting"}],
              properties: {
            project: *text, suite: *text, started_at: *time, reason: *text, failures: *int,
            test: *text, message: *text, kind: *kind, signature: *signature,
          }}},
          breakdown: {type: object, additionalProperties: {type: array, items: {type: object,
              properties: {
            value: *text, matches: *int, jobs: *int,
          }}}},
          next: *int,
      }}}}
    Tests:
      description: A page. The fields beyond a name are those of the ranking.
      content: {application/json: {schema: {
        type: object, required: [tests], properties: {
          tests: {type: array, items: {allOf: [{$ref: "#/components/schemas/Test"}], properties: {
            flakes: *int, last_at: *time, microseconds: *int, job: *int, device: *device,
          }}},
          next: *int,
      }}}}
    TestHistory:
      description: A page, which devices sums up. Given days, since is when they start.
      content: {application/json: {schema: {
        type: object, required: [test, results, devices], properties: {
          test: {$ref: "#/components/schemas/Test"},
          results: {type: array, items: {allOf: [{$ref: "#/components/schemas/Result"}],
              required: [run, job, device], properties: {
            run: *int, job: *int, branch: *text, commit: *text, dirty: *flag,
            device: {type: object, required: [id], properties: {id: *int, attrs: *attrs}},
            finished_at: *time, flake: *flag,
          }}},
          devices: {type: array, items: {type: object, properties: {
            device: *device, statuses: {type: array, items: *status}, counts: *counts, flakes: *int,
            median_microseconds: *int, drift: *number,
          }}},
          since: *time, next: *int,
      }}}}
    Rates:
      description: pass_rate is passed / (passed + failed + crashed).
      content:
        application/json:
          schema:
            type: object
            required: [rates]
            properties:
              rates:
                type: array
                items:
                  type: object
                  required: [device, counts]
                  properties: {device: *device, counts: *counts, pass_rate: *number}
        text/csv: {}
    Trends:
      description: A page, those that failed last first.
      content: {application/json: {schema: {
        type: object, required: [rows, row_count, since], properties: {
          rows: {type: array, items: {$ref: "#/components/schemas/Trend"}}, row_count: *int,
          since: *time, total: {$ref: "#/components/schemas/Trend"},
          last_failures: {type: object, properties: {at: *time, devices: *int}}, next: *int,
      }}}}
    Grid:
      description: A page. Cells match the columns, with null for no job.
      content: {application/json: {schema: {
        type: object, required: [rows, columns, column_count], properties: {
          project: *text,
          rows: {type: array, items: {allOf: [{$ref: "#/components/schemas/Mention"}], properties: {
            branch: *text, created_at: *time,
            cells: {type: array, items: {$ref: "#/components/schemas/Cell"}},
            all: {$ref: "#/components/schemas/Cell"}, unplaced: {$ref: "#/components/schemas/Cell"},
          }}},
          columns: {type: array, items: {type: object, properties: {
            device: *device, value: *text,
          }}},
          column_count: *int, next_column: *int, next: *int,
      }}}}
    Names:
      description: The names.
      content: {application/json: {schema: {
        type: object, required: [projects, suites, branches], properties: {
          projects: *texts, suites: *texts, branches: *texts,
      }}}}
    Project:
      description: The project.
      content: {application/json: {schema: {$ref: "#/components/schemas/Project"}}}
    Projects:
      description: The projects.
      content: {application/json: {schema: {
        type: object, required: [projects], properties: {
          projects: {type: array, items: {$ref: "#/components/schemas/Project"}},
      }}}}
    Outcome:
      description: What was made of it, even if it was ignored.
      content: {application/json: {schema: {
        type: object, required: [outcome], properties: {outcome: *text},
      }}}
    Approvals:
      description: The commits.
      content: {application/json: {schema: {
        type: object, required: [approvals], properties: {
          approvals: {type: array, items: {$ref: "#/components/schemas/Trigger"}},
      }}}}
    Secret:
      description: The secret, without its value.
      content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}
    Secrets:
      description: The secrets.
      content: {application/json: {schema: {
        type: object, required: [secrets], properties: {
          secrets: {type: array, items: {$ref: "#/components/schemas/Secret"}},
      }}}}
    Token:
      description: The token; its secret only when it is made.
      content: {application/json: {schema: {
        allOf: [{$ref: "#/components/schemas/Token"}], properties: {
          token: *text, may_enrol_again: *flag,
      }}}}
    Tokens:
      description: The tokens.
      content: {application/json: {schema: {
        type: object, required: [tokens], properties: {
          tokens: {type: array, items: {$ref: "#/components/schemas/Token"}},
      }}}}
    Audit:
      description: A page.
      content: {application/json: {schema: {
        type: object, required: [entries], properties: {
          entries: {type: array, items: {type: object, required: [id, at, token, role, method,
              path], properties: {
            id: *int, at: *time, token: *text, role: *text, browser: *flag, address: *text,
            method: *text, path: *text, project: *text, detail: *text,
          }}},
          next: *int,
      }}}}
    Code:
      description: The code, to send once as a token.
      content: {application/json: {schema: {
        type: object, required: [code], properties: {code: *text},
      }}}
    Rights:
      description: What the caller may do, out of read, cancel, retry and order.
      content: {application/json: {schema: {
        type: object, required: [may, public], properties: {
          may: *texts, public: *flag, name: *text, role: *text,
      }}}}
    HostToken:
      description: The host's token.
      content: {application/json: {schema: {
        type: object, required: [token], properties: {token: *text},
      }}}
    DesiredState:
      description: All that the agent should hold, with an assignment for what it did not list.
      content: {application/json: {schema: {
        type: object, required: [attempts], properties: {
          attempts: {type: array, items: {type: object, required: [token], properties: {
            token: *text, assignment: {$ref: "#/components/schemas/Assignment"},
          }}},
          devices: {type: object, additionalProperties: {type: object, properties: {
            resting: *flag, resumes: *int,
          }}},
          inventory_digest: *text, finish: *flag, hold_ms: *int,
      }}}}
    LogLength:
      description: The stored length, from which to go on.
      content: {application/json: {schema: {
        type: object, required: [log_length], properties: {log_length: *bytes},
      }}}
    Piece:
      description: The stored length, from which to go on.
      content: {application/json: {schema: {
        type: object, required: [stored, done], properties: {stored: *bytes, done: *flag},
      }}}
    Nothing:
      description: It is on disk.
      content: {application/json: {schema: {type: object, properties: {}}}}
    Incomplete:
      description: The log or a bundle is not all here; send it first.
      content: {application/json: {schema: {
        allOf: [{$ref: "#/components/schemas/Error"}], properties: {
          log_length: *bytes, lacks: *digest,
      }}}}

  schemas:
    Error: {type: object, required: [error], properties: {error: *text}}
    State: {type: string, x-extensible-enum: [queued, running, done]}
    Verdict:
      type: string
      x-extensible-enum: [passed, failed, crashed, timeout, empty, infra, blocked, expired,
        cancelled]
    Status: {type: string, x-extensible-enum: [passed, failed, crashed, skipped, flaky, absent]}
    Kind:
      type: string
      x-extensible-enum: [byte-order, nan, tolerance, kernel-compile, driver-mismatch,
        out-of-memory, device-fault, missing-module, crash, no-device-skip, other]
    Verb: {enum: [hold, drain, quarantine, retire, resume]}
    Counts:
      description: A flaky test counts under passed too.
      type: object
      required: [passed, failed, crashed, skipped, flaky]
      properties: {passed: *int, failed: *int, crashed: *int, skipped: *int, flaky: *int}
    Attributes:
      description: What selectors match; see docs/job-file.md. The rest, and labels, are strings.
      type: object
      properties: {id: *int, api: *texts, memory: *bytes, fp64: *flag, opencl_work_group: *int}
      additionalProperties: *text
    Readings:
      type: object
      properties: {
        memory_used: *bytes, memory_total: *bytes, temperature: *number, busy_percent: *number,
        ecc_errors: *int, sensor_problem: *text,
      }
    Order:
      type: object
      required: [kind, to]
      properties:
        kind: {$ref: "#/components/schemas/Verb"}
        to: {enum: [device, host]}
        note: *text
        by: *text
        until: *time
    Problem:
      type: object
      required: [message]
      properties: {host: *text, api: *text, message: *text}
    Device:
      description: Beside a result, attrs are as they were then, and the state is as it is now.
      type: object
      required: [id, attrs]
      properties: {
        id: *int, attrs: *attrs,
        state: {type: string, x-extensible-enum: [idle, busy, held, draining, offline, missing,
          quarantined, retired]},
        reason: *text, checking: *flag, order: {$ref: "#/components/schemas/Order"},
        health: {type: object, properties: {state: *text, reason: *text}},
        readings: {$ref: "#/components/schemas/Readings"}, jobs: *ints,
      }
    Host:
      type: object
      required: [id, name, online]
      properties: {
        id: *int, name: *text, online: *flag, order: {$ref: "#/components/schemas/Order"},
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}, devices: *devices,
      }
    Run:
      type: object
      required: [id, project, state, created_at, job_count, jobs_done]
      properties: {
        id: *int, project: *text, branch: *text, commit: *text, dirty: *flag, origin: *text,
        retry_of: *int, state: *state, verdict: *verdict, created_at: *time, started_at: *time,
        finished_at: *time, job_count: *int, jobs_done: *int, counts: *counts,
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}},
        left_out: *texts,
        # With since:
        position: *text,
        # With a page of jobs:
        tally: {type: array, items: {type: object, properties: {status: *text, count: *int}}},
        device_count: *int, next: *int,
      }
    Progress:
      description: An attempt's, or a job's as of its last attempt.
      type: object
      required: [state, counts]
      properties: {
        state: *state, verdict: *verdict, reason: *text, counts: *counts, started_at: *time,
        finished_at: *time, duration_ms: *int, exit_status: *int, signal: *text, used_device: *text,
        peak_memory: *bytes, leaked_memory: *bytes,
      }
    Job:
      allOf: [{$ref: "#/components/schemas/Progress"}]
      required: [id, run, suite, shard, shards, attempts]
      properties: {
        id: *int, run: *int, project: *text, suite: *text, shard: *int, shards: *int, where: *text,
        group: *text, platform: *text, queued_at: *time, attempts: *int, reruns: *int,
        device: *device, more_devices: *ints, artifacts: *digest, pruned: *flag, expected: *int,
        stale: *int, collateral: *int, no_device_skips: *int, unrun: *int,
        history: {type: array, items: {$ref: "#/components/schemas/Attempt"}},
      }
    Attempt:
      allOf: [{$ref: "#/components/schemas/Progress"}]
      required: [number, device_id, attrs]
      properties: {number: *int, device_id: *int, attrs: *attrs}
    Test:
      type: object
      required: [id, suite, name]
      properties: {id: *int, project: *text, suite: *text, name: *text}
    Result:
      type: object
      properties: {
        status: *status, microseconds: *int, message: *text, detail: *text, kind: *kind,
        signature: *signature, drift: *number, unnamed: *flag, expected: *flag, stale: *flag,
        collateral: *flag, no_device: *flag, whole_job: *flag,
      }
    Mention: {type: object, properties: {run: *int, commit: *text}}
    Sighting:
      type: object
      required: [run, job, device]
      properties: {
        run: *int, job: *int, branch: *text, commit: *text, dirty: *flag, device: *device,
      }
    Listing:
      type: array
      items: {allOf: [{$ref: "#/components/schemas/Test"}], properties: {devices: *ints}}
    Terms:
      description: All hold of a device. op is = unless it is given.
      type: array
      items:
        type: object
        required: [key, value]
        properties: {key: *text, op: *text, value: *text}
    Claim:
      description: Where a failure happens, and where it does not.
      type: object
      properties:
        only_on: {$ref: "#/components/schemas/Terms"}
        or_only_on: {type: array, items: {$ref: "#/components/schemas/Terms"}}
        settled_by: *attrs
        devices: {type: object, properties: {failing: *int, passing: *int}}
        differences:
          type: array
          items: {type: object, properties: {key: *text, failing: *texts, passing: *texts}}
    Finding:
      allOf: [{$ref: "#/components/schemas/Claim"}]
      required: [kind, text, tests]
      properties: {
        kind: *kind, text: *text, tests: *texts, evidence: *text, next: *text, notes: *texts,
        jobs: *ints, signatures: {type: array, items: *signature}, collateral: *texts,
        in_flight: *text, unexplained: *flag, hosts: *texts,
        drift: {type: object, properties: {absolute: *number, relative: *number}},
        drift_by_device: {type: array, items: {type: object, properties: {
          device: *int, test: *text, absolute: *number,
        }}},
        parts: {type: array, items: {allOf: [{$ref: "#/components/schemas/Claim"}], properties: {
          tests: *texts,
        }}},
        standing: {type: string, x-extensible-enum: [new, already-failing, flaky, unknown, mixed]},
        standings: {type: object, additionalProperties: *texts}, cause_changed: *texts,
        other_setup: {$ref: "#/components/schemas/Mention"},
        last_good: {type: array, items: {allOf: [{$ref: "#/components/schemas/Mention"}],
            properties: {
          device: *int,
        }}},
        environment: {allOf: [{$ref: "#/components/schemas/Mention"}], properties: {
          job: *int, same_commit: *flag,
          changes: {type: array, items: {type: object, properties: {
            key: *text, from: *text, to: *text,
          }}},
        }},
      }
    Trend:
      description: Of a device, or of the devices that share a value.
      type: object
      required: [days]
      properties: {
        device: *device, value: *text, counts: *counts, pass_rate: *number,
        days: {type: array, items: {type: object, properties: {at: *time, counts: *counts}}},
        suites: {type: array, items: {type: object, properties: {
          project: *text, suite: *text, counts: *counts,
        }}},
        driver_changes: {type: array, items: {type: object, properties: {
          at: *time, from: *text, to: *text,
        }}},
      }
    Cell:
      description: Some jobs, and the verdict or state of the worst.
      nullable: true
      type: object
      required: [status, job, run, jobs, counts]
      properties: {status: *text, job: *int, run: *int, jobs: *int, counts: *counts}
    Schedule:
      type: object
      required: [cron, branch]
      properties: {cron: *text, branch: *text, suites: *texts, next_at: *time}
    Trigger:
      type: object
      required: [id, project, at, origin, branch, state]
      properties: {
        id: *int, project: *text, at: *time, origin: *text, branch: *text, commit: *text,
        untrusted: *flag, author: *text, state: *text, run: *int, note: *text,
      }
    Project:
      description: The two secrets are shown only when they are made.
      type: object
      required: [name]
      properties: {
        name: *text, git_url: *text, job_file: *text, poll_ms: *int, branches: *texts,
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}},
        cancel_older: *flag, weight: *int, forge: *text, api_url: *text, repository: *text,
        has_credential: *flag, has_forge_token: *flag, announces_to: *text, announce_devices: *flag,
        webhook_path: *text, webhook_url: *text, webhook_secret: *text, announce_secret: *text,
        last_poll: {type: object, properties: {at: *time, error: *text}},
        last_refusal: {type: object, properties: {at: *time, error: *text}},
        triggers: {type: array, items: {$ref: "#/components/schemas/Trigger"}},
        deliveries: {type: array, items: {type: object, properties: {
          at: *time, event: *text, delivery: *text, outcome: *text,
        }}},
        undelivered: {type: array, items: {type: object, properties: {
          at: *time, kind: *text, about: *text, tries: *int, cause: *text, abandoned: *flag,
        }}},
      }
    Secret:
      type: object
      required: [project, name, set_at]
      properties: {project: *text, name: *text, set_at: *time, lost: *flag}
    Token:
      type: object
      required: [name, role]
      properties: {
        name: *text, role: *text, project: *text, enrolled_by: *text, file: *text,
        created_at: *time, expires_at: *time,
      }
    Assignment:
      type: object
      required: [attempt_id, token]
      properties: {
        attempt_id: *int, token: *text, run_id: *int, job_id: *int, number: *int, project: *text,
        suite: *text, commit: *text, source: *digest, git_url: *text, git_revision: *text,
        git_credential: *text, untrusted: *flag, device_id: *int, device_key: *text,
        more_devices: {type: array, items: {type: object, properties: {id: *int, key: *text}}},
        run: *command, builtin: *text, env: *variables, timeout_ms: *int, shard: *int, shards: *int,
        reports: *texts, exit_status_only: *flag,
        allow_sanitizer_errors: *flag, failed_tests: *texts, inputs: *texts,
        siblings: {type: array, items: {type: object, properties: {
          input: *int, suite: *text, maker: *text,
        }}},
        artifacts: *texts, caches: *texts, workspace: *text, secret_names: *texts,
        secrets: *variables,
      }
