patterns-setting: ["%plain-setting%"]
patterns:
  - objects: ["%widget%"]
    spec:
      rules:
        - {name: r1, match: "%on-widgets%", validate: {pattern: {spec: {v: "%leaf-pattern%"}}}}
        - {name: r2, match: "%on-widgets%", validate: {pattern: {spec: {w: "%test%"}}}}
        - {name: r3, match: "%on-widgets%", validate: {pattern: "%pattern%"}}
        - {name: r4, match: "%on-widgets%", validate: "%pattern-check%"}
pattern-check:
  - {pattern: "%pattern%"}
  - {anyPattern: ["%pattern%", "%pattern%"]}
  - {pattern: {spec: {a: "%word%", b: "%reference%"}}}
  - {pattern: {spec: {"=(w)": "%amount%", v: "%order%$(./../w)"}}}
  - {pattern: {spec: {v: "{{ request.object.spec.w }}"}}}
  - {pattern: {spec: {s: ["%leaf-pattern%"]}}}
  - {pattern: {spec: {"%anchor-v%": "%leaf-pattern%", "?a": a}}}
  - {pattern: {spec: {"^(l)": ["%map-pattern%", "%map-pattern%"]}}}
  - {pattern: {spec: {"{{ request.object.metadata.labels.app || 'b' }}": "%few-test%"}}}
  - {pattern: {spec: {m: "{{ request.object.spec.l[0] }}"}}}
  - {pattern: {metadata: {"%label-map%": {"%label-key%": "%word-test%"}}}}
  - {foreach: [{list: "request.object.spec.l", "?elementScope": "%boolean%", pattern: "%map-pattern%"}]}
reference: ["$(./../a)", "!$(./../a)", "$(./../a)*", "\\$(./../a)", "$(./../a) | b"]
label-map: [labels, annotations, "=(labels)", "(annotations)"]
label-key: [app, "a*", "x.io/*", "=(t?er)", "X(x.io/*)", "(ap*)", "<(app)"]
word-test: [a, "a*", "*?", "*", "!a", "a | b"]
pattern: [{spec: "%map-pattern%"}]
anchor-v: [(v), <(v), =(v), X(v)]
anchor-a: [a, a, (a), <(a), =(a), X(a)]
anchor-b: [b, b, (b), <(b), =(b)]
anchor-m: [m, m, (m), <(m), =(m), =(m)]
anchor-l: [l, l, (l), <(l), =(l), ^(l)]
few-test: [a, a, "*", "*?", "a | b", "!b", 1, true, null]
map-pattern:
  - {"%anchor-a%": "%few-test%", "?%anchor-b%": "%few-test%"}
  - {"%anchor-a%": "%few-test%", "?%anchor-b%": "%few-test%"}
  - {"?%anchor-a%": "%few-test%", "%anchor-m%": "%map-pattern%", "?%anchor-b%": "%few-test%"}
  - {"?%anchor-a%": "%few-test%", "%anchor-l%": ["%map-pattern%"], "?%anchor-m%": "%map-pattern%"}
leaf-pattern: ["%test%", "%test%", "%test% | %test%", "%test% & %test%", "%test%|%test%&%test%", "%scalar%", "%number%", null]
order: [">", ">=", "<", "<=", "!", "> "]
test: ["%text%", "%amount%", "!%text%", "%order%%amount%", "%order%%amount%", "%order%%text%", "%amount%-%amount%", "%amount%!-%amount%", "%word%*", "*.5*", "*E-*"]
