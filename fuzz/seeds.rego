r[{"msg": k}] { item := input.list[_]; k := item.k; not item.v[0] == 2 } { k = input.s }
r contains [k, v] if { some k, v in input.map; every n in input.numbers { n >= 0 } }
r = f(input.n) { not input.absent } f(1) = 2 { true } f(x) = y { y := x * 1.5 / 7 } else = null
r[k] = v { walk(input.map, [k, v]) with input.map.a as {1, 2} }
r := {k: [x | x := v[_]] | v := input.map[k]}
r { [a, {"k": b, "v": _}] = [1, input.list[i]]; input.deep != input.deep[0]; print(a, b, i) }
r := sprintf("%v %-6.2f %[1]q %*d %x", [input.map, 1e3, 4, input.n, input.s])
r := [split(input.long, "b"), replace(input.long, "a", input.s), trim(input.s, "ab"), substring(upper(input.s), 1, -1)]
r := [regex.find_all_string_submatch_n(`(a)(\w*)`, input.long, -1), glob.match("{a,[!b]}-*", [], input.s)]
r := [json.unmarshal(json.marshal(input.list)), yaml.unmarshal(yaml.marshal(input.map)), base64.decode("YQ==")]
r := json.patch(object.union(input.map, {"b": {"d": 1}}), [{"op": "move", "from": "/a", "path": "/b/c/-"}])
r := [sum(input.numbers), sort({3, "a"} | {null}), numbers.range(1, 9), units.parse_bytes("1.5Gi"), round(2.5) % 2]
r := [net.cidr_merge(net.cidr_expand("192.0.2.0/29")), semver.compare("1.0.0-a", "1.0.0"), graph.reachable(input.map, ["b"])]
r := time.format([time.add_date(time.parse_ns("2006-01-02", "2024-01-31"), 0, 1, 0), "Europe/Berlin", "RFC850"])
