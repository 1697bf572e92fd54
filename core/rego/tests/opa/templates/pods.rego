package lib.pods

spec := input.review.object.spec

containers[container] { container := spec.containers[_] } { container := spec.initContainers[_] }

user(container) = id {
  id := container.securityContext.runAsUser
} else = id {
  id := spec.securityContext.runAsUser
}
