# Denies a pod whose anti-affinity annotation is not JSON. It does not try YAML or say where the
# fault is, which favours OPA.
package system

key := "kep-3633-alt.10h.in/podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"

default verdict := {"allowed": true}

verdict := {"allowed": false, "status": {"code": 422, "message": sprintf("%s cannot be read", [key])}} if {
	not json.is_valid(input.request.object.metadata.annotations[key])
}

main := {
	"apiVersion": input.apiVersion,
	"kind": "AdmissionReview",
	"response": object.union({"uid": input.request.uid}, verdict),
}
