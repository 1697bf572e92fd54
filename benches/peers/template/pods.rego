# The validations of ten.yaml, as the Rego of a ConstraintTemplate. Both servers run this text.
package pods

pod := input.review.object

containers := array.concat(pod.spec.containers, object.get(pod.spec, "initContainers", []))

violation contains {"msg": "registry"} if {
	some c in containers
	not startswith(c.image, "registry.example.com/")
}

violation contains {"msg": "tag"} if {
	some c in containers
	not regex.match(`:[0-9]+\.[0-9]+\.[0-9]+$`, c.image)
}

violation contains {"msg": "labels"} if {
	some key in ["app", "tier", "app.kubernetes.io/name"]
	not pod.metadata.labels[key]
}

violation contains {"msg": "requests"} if {
	some c in containers
	not c.resources.requests.cpu
}

violation contains {"msg": "memory"} if {
	some c in containers
	units.parse(object.get(c, ["resources", "limits", "memory"], "1Ti")) > units.parse("8Gi")
}

violation contains {"msg": "privileged"} if {
	some c in containers
	c.securityContext.privileged
}

violation contains {"msg": "host"} if {
	some field in ["hostNetwork", "hostPID", "hostIPC"]
	pod.spec[field]
}

violation contains {"msg": "hostPath"} if {
	some volume in pod.spec.volumes
	volume.hostPath
}

violation contains {"msg": "root"} if not pod.spec.securityContext.runAsNonRoot

violation contains {"msg": "capabilities"} if {
	some c in containers
	not "ALL" in object.get(c, ["securityContext", "capabilities", "drop"], [])
}
