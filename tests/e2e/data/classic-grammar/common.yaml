# Values, and objects of a custom kind, which may hold any of them anywhere.
boolean: [true, false]
# The CLI makes floats of an object's integers, so that there, unlike at admission, 0 is no duration.
number: [1, 2, 3, -1, 10, 60, 1024, 1.5, 0.5, 3600]
text: [a, b, ab, a, b, "", "*", "a*", "a?", "true", "false", "a b", "null", "1.2.3", "1.10.0", "1.2.3-rc.1", v1.2.3, "a|b", "1-3"]
amount: ["0", "1", "2", "3", "10", "1.5", "1.0", "-1", "+1", "01", "1e3", 1k, 1Ki, 1Gi, 1024Mi, 500m, 1500m, 1m, 60s, 1h, 1h0m, 0s, 1.5s]
scalar: ["%text%", "%text%", "%amount%", "%amount%", "%number%", "%number%", "%boolean%"]
value: ["%scalar%", "%scalar%", "%scalar%", "%scalar%", "%scalar%", "%scalars%", "%leaves%", null]
scalars: [["?%scalar%", "?%scalar%", "?%scalar%"], ["%text%", "?%text%"], ["%number%", "?%number%"]]
few: [a, a, a, b, 1, 0, true]
leaves: [{"?a": "%few%", "?b": "%few%"}, {a: "%few%", b: "%few%"}]
node:
  - {"?a": "%few%", "?b": "%few%"}
  - {a: "%few%", b: "%few%", m: "%leaves%", l: ["%leaves%", "?%leaves%"]}
  - {"?a": "%few%", "?b": "%few%", "?m": "%node%", "?l": ["?%node%", "?%node%"]}
  - {a: "%few%", "?b": "%value%", "?m": "%value%", "?l": "%value%"}
labels: [{"?app": "%word%", "?tier": "%word%", "?x.io/team": "%word%"}]
word: [a, b, ab]
widget:
  - apiVersion: example.test/v1
    kind: Widget
    metadata: {namespace: shop, "?labels": "%labels%", "?annotations": "%labels%"}
    spec: {"...": "%node%", v: "%value%", w: "%scalar%", s: "%scalars%"}
on-widgets: [{any: [{resources: {kinds: [Widget]}}]}]
plain-setting: [{operation: CREATE, namespaces: []}]
