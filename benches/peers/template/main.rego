# What OPA needs around the template. It is sent the request as `review`, as Gatekeeper would give it.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.review.uid, "allowed": count(data.pods.violation) == 0},
}
