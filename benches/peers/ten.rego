# The validations of ten.yaml.
package system

pod := input.request.object

containers := array.concat(pod.spec.containers, object.get(pod.spec, "initContainers", []))

faults contains "registry" if {
	some c in containers
	not startswith(c.image, "registry.example.com/")
}

faults contains "tag" if {
	some c in containers
	not regex.match(`:[0-9]+\.[0-9]+\.[0-9]+$`, c.image)
}

faults contains "labels" if {
	some key in ["app", "tier", "app.kubernetes.io/name"]
	not pod.metadata.labels[key]
}

faults contains "requests" if {
	some c in containers
	not c.resources.requests.cpu
}

faults contains "memory" if {
	some c in containers
	units.parse(object.get(c, ["resources", "limits", "memory"], "1Ti")) > units.parse("8Gi")
}

faults contains "privileged" if {
	some c in containers
	c.securityContext.privileged
}

faults contains "host" if {
	some field in ["hostNetwork", "hostPID", "hostIPC"]
	pod.spec[field]
}

faults contains "hostPath" if {
	some volume in pod.spec.volumes
	volume.hostPath
}

faults contains "root" if not pod.spec.securityContext.runAsNonRoot

faults contains "capabilities" if {
	some c in containers
	not "ALL" in object.get(c, ["securityContext", "capabilities", "drop"], [])
}

main := {
	"apiVersion": input.apiVersion,
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": count(faults) == 0},
}
