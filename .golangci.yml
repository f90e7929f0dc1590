version: "2"

run:
  timeout: 0s # none: CI runs it at the lowest priority, beside the tests

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errchkjson
    - errorlint
    - exptostd
    - fatcontext
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - gomoddirectives
    - intrange
    - loggercheck
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    staticcheck:
      # The defaults, less the rule against naming an embedded field, which often reads better.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
    # Imports point down the layers of docs/internals/architecture.md and never up. Each rule keeps one layer from all below it.
    depguard:
      rules:
        no-kubernetes-tree:
          deny:
            - pkg: k8s.io/kubernetes
              desc: its replace lines break go install
        no-test-code:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          deny:
            - pkg: github.com/bellows-autoscaler/bellows/test
              desc: the product does not import its tests
        pure:
          files: ["**/internal/{backoff,window,document,cluster,fit,policy,plan,planner}/**", "!$test"]
          deny:
            - {pkg: os, desc: a pure package does no I/O}
            - {pkg: net$, desc: a pure package does no I/O}
            - {pkg: net/http, desc: a pure package does no I/O}
            - {pkg: log, desc: a pure package returns what it has to say}
            - {pkg: k8s.io/klog, desc: a pure package returns what it has to say}
            - {pkg: k8s.io/client-go, desc: a pure package does no I/O}
        below-cluster:
          files: ["**/internal/{text,backoff,window,document}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/cluster, desc: imports point down}
        below-rbac:
          files: ["**/internal/{text,backoff,window,document,cluster}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/rbac, desc: imports point down}
        below-fit:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/fit, desc: imports point down}
        below-policy:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/policy, desc: imports point down}
        below-plan:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan, desc: imports point down}
        below-state:
          files: ["**/internal/plan/*.go", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/state, desc: imports point down}
        below-place:
          files: ["**/internal/plan/*.go", "**/internal/plan/state/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/place, desc: imports point down}
        below-steer:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/steer, desc: imports point down}
        below-scaleup:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,steer}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/scaleup, desc: imports point down}
        below-disrupt:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,steer,scaleup}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/disrupt, desc: imports point down}
        below-deschedule:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,steer,scaleup,disrupt}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/deschedule, desc: imports point down}
        below-consolidate:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,steer,scaleup,disrupt,deschedule}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/consolidate, desc: imports point down}
        below-replace:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,scaleup,disrupt}/**", "!$test"]
          deny:
            - pkg: github.com/bellows-autoscaler/bellows/internal/plan/replace$
              desc: imports point down
        below-surplus:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,scaleup,disrupt}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/surplus, desc: imports point down}
        below-reserve:
          files: ["**/internal/plan/*.go", "**/internal/plan/{state,place,steer,scaleup}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/reserve, desc: imports point down}
        below-planner:
          files: ["**/internal/plan/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/planner, desc: imports point down}
        below-provider:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy,plan,planner}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/provider, desc: imports point down}
        below-report:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy,plan,planner,provider}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report, desc: imports point down}
        report-only-renders:
          files: ["**/internal/report/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/plan/, desc: report renders a Plan and works nothing out}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/planner, desc: report renders a Plan and works nothing out}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/fit, desc: report renders a Plan and works nothing out}
        below-journal:
          files: ["**/internal/report/*.go", "**/internal/report/internal/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/journal, desc: imports point down}
        below-explain:
          files: ["**/internal/report/*.go", "**/internal/report/{internal,journal}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/explain, desc: imports point down}
        below-renderers:
          files: ["**/internal/report/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/terminal, desc: no renderer imports another}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/status, desc: no renderer imports another}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/events, desc: no renderer imports another}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/logs, desc: no renderer imports another}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/report/metrics, desc: no renderer imports another}
        below-control:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy,plan,planner,provider,report}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/control, desc: imports point down}
        below-sources:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy,plan,planner,provider,report,control}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/kube, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/dump, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/flags, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/expander, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/recording, desc: imports point down}
        below-jobs:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy,plan,planner,provider,report,control,kube,dump,flags,expander,recording}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/run, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/sim, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/web, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/doctor, desc: imports point down}
            - {pkg: github.com/bellows-autoscaler/bellows/internal/operator, desc: imports point down}
        below-cli:
          files: ["**/internal/{text,backoff,window,document,rbac,cluster,fit,policy,plan,planner,provider,report,control,kube,dump,flags,expander,recording,run,sim,web,doctor,operator}/**", "!$test"]
          deny:
            - {pkg: github.com/bellows-autoscaler/bellows/internal/cli, desc: imports point down}
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: this package has no clock, so take the time as an argument
        - pattern: ^(fmt\.Print(|f|ln)|print|println)$
          msg: write to the writer or the logger that you were given
        - pattern: ^testing\.(T|TB|B|F)\.Skip(|f|Now)$
          msg: only rig.Program may skip a test, as it alone refuses to in CI
    govet:
      enable: [nilness, sortslice, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
        - name: waitgroup-by-value

  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        text: has no clock
        path-except: ^internal/(text|backoff|window|cluster|fit|policy|plan|planner|control)/
      - linters: [forbidigo]
        text: has no clock
        path: _test\.go$
      - linters: [forbidigo]
        text: only rig.Program
        path: ^test/e2e/rig/programs\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bellows-autoscaler/bellows]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
