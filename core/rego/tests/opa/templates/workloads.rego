package workloads

import data.lib.pods

violation[{"msg": sprintf("%v: image", [container.name])}] {
  pods.containers[container]
  not is_trusted(container.image)
}

violation[{"msg": sprintf("%s: %.1f times", [container.name, asked / most])}] {
  container := pods.containers[_]
  asked > most
  asked = units.parse_bytes(container.resources.limits.memory)
  most = units.parse_bytes(object.get(input.parameters, "memory", "512Mi"))
}

violation[{"msg": sprintf("root: %v", [names])}] {
  names := {container.name | container := pods.containers[_]; not pods.user(container) > 0}
  count(names) > 0
}

violation[{"msg": "privileged"}] {
  container := pods.spec.initContainers[_]
  not container.securityContext.privileged == false
}

is_trusted(image) {
  any([matches | matches := glob.match(input.parameters.registries[_], ["/"], image)])
}
