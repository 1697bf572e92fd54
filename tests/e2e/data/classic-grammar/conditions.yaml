conditions-setting: ["%plain-setting%"]
conditions:
  - objects: ["%widget%"]
    spec:
      rules:
        - {name: r1, match: "%on-widgets%", validate: {deny: {conditions: {all: ["%comparison%"]}}}}
        - {name: r2, match: "%on-widgets%", validate: {deny: {conditions: {all: ["%membership%"]}}}}
        - {name: r3, match: "%on-widgets%", validate: {deny: {conditions: {all: ["%equality%"]}}}}
        - {name: r4, match: "%on-widgets%", "...": "%rule-with-variables%"}
field: ["{{ request.object.spec.v }}", "{{ request.object.spec.w }}"]
side: ["%field%", "%field%", "%scalar%", "%scalar%", 0]
members: ["%field%", "%scalars%", "%scalar%", "{{ request.object.spec.s }}", "{{ request.object.spec.s }}", "%list-text%"]
list-text: ["1-3", "0-1Gi", "1!-3", '["a", "1"]', '["a*"]', "[1]", "[]", "{}"]
comparison:
  - {key: "%field%", operator: "%comparing%", value: "%side%"}
  - {key: "%amount%", operator: "%comparing%", value: "%field%"}
comparing: [GreaterThan, GreaterThanOrEquals, LessThan, LessThanOrEquals, GreaterThan, LessThanOrEquals, DurationGreaterThan, DurationLessThanOrEquals]
# NotEquals of the CLI 1.17 is not yet the opposite of Equals, except for words.
equality:
  - {key: "%field%", operator: Equals, value: "%side%"}
  - {key: "%scalar%", operator: Equals, value: "%field%"}
  - {key: ["?%text%"], operator: Equals, value: "%field%"}
  - {key: "{{ request.object.spec.m || `{}` }}", operator: Equals, value: "%field%"}
  - {key: "%word%", operator: NotEquals, value: "%text%"}
membership:
  - {key: "%field%", operator: "%among%", value: "%members%"}
  - {key: "{{ request.object.spec.s }}", operator: "%among%", value: "%members%"}
  - {key: "%text%", operator: "%old-among%", value: "%members%"}
  - {key: ["%text%", "?%text%"], operator: "%old-among%", value: ["%text%", "?%text%", "?%word%"]}
among: [AnyIn, AllIn, AnyNotIn, AllNotIn]
old-among: [In, NotIn]
expression:
  - request.object.spec.a
  - request.object.spec.m.a
  - request.object.spec.l[0].b
  - request.object.spec.b || 'a'
  - request.object.metadata.labels.app
  - request.object.spec.l[].a
  - request.object.spec.l[?a == 'a'] | length(@)
  - request.object.spec.{{ request.object.metadata.labels.app || 'b' }}
simple:
  - {key: "{{ %expression% }}", operator: Equals, value: "%few%"}
  - {key: "x{{ %expression% }}", operator: AnyIn, value: [xa, x1, xnull, 'x["a"]']}
block: [{all: ["%simple%", "?%simple%"]}, {any: ["%simple%", "?%simple%"]}, {any: ["?%simple%"], all: ["?%simple%"]}, ["%simple%"]]
variable:
  - {jmesPath: "%expression%", "?default": "%few%"}
  - {value: "{{ %expression% }}", "?default": "%few%"}
  - {value: "%leaves%", jmesPath: a, "?default": "%few%"}
  - {value: "{{ request.object.spec }}", jmesPath: v, "?default": "%few%"}
uses-x: [{key: "{{ x }}", operator: AnyIn, value: [a, "1"]}]
on-element:
  - {key: "{{ element.a || '' }}", operator: Equals, value: "%few%"}
  - {key: "{{ elementIndex }}", operator: Equals, value: 1}
  - {key: "{{ element0.b || 'a' }}", operator: Equals, value: "%few%"}
loop:
  - {list: "%list%", "?preconditions": {all: ["%on-element%"]}, deny: {conditions: {any: ["%on-element%"]}}}
  - {list: "%list%", foreach: [{list: "element.l || `[]`", deny: {conditions: {all: ["%on-element%"]}}}]}
  - {list: "%list%", context: [{name: x, variable: {jmesPath: element.a, default: b}}], deny: {conditions: {all: ["%uses-x%"]}}}
list: [request.object.spec.l, "request.object.spec.l[]", request.object.spec.m, request.object.spec.s, "request.object.spec.[m, l][]"]
rule-with-variables:
  - {preconditions: "%block%", validate: {deny: {}}}
  - {validate: {message: "{{ %expression% }}", deny: {conditions: "%block%"}}}
  - {context: [{name: x, variable: "%variable%"}], validate: {deny: {conditions: {all: ["?%simple%", "%uses-x%"]}}}}
  - context: [{name: z, variable: "%variable%"}, {name: x, variable: {jmesPath: z, "?default": a}}]
    validate: {deny: {conditions: {all: ["%uses-x%"]}}}
  - {validate: {foreach: ["%loop%", "?%loop%"]}}
