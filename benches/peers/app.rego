# The part of kubedirector-app that the benchmark's app needs: one default, and the references.
package system

spec := input.request.object.spec

role_ids := {role.id | some role in spec.roles}

service_ids := {service.id | some service in spec.services}

faults contains "a role id repeats" if count(role_ids) != count(spec.roles)

faults contains "a service id repeats" if count(service_ids) != count(spec.services)

faults contains "a selected role is unknown" if {
	some id in spec.config.selectedRoles
	not id in role_ids
}

faults contains "a role's service is unknown" if {
	some entry in spec.config.roleServices
	some id in entry.serviceIDs
	not id in service_ids
}

images := [{"op": "add", "path": sprintf("/spec/roles/%d/imageRepoTag", [i]), "value": spec.defaultImageRepoTag} |
	some i, role in spec.roles
	not role.imageRepoTag
]

packages := [{"op": "add", "path": sprintf("/spec/roles/%d/configPackage", [i]), "value": null} |
	some i, role in spec.roles
	not role.configPackage
]

patch := array.concat(array.concat(images, packages), [{"op": "remove", "path": "/spec/defaultImageRepoTag"}])

main := {
	"apiVersion": input.apiVersion,
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": count(faults) == 0,
		"patchType": "JSONPatch",
		"patch": base64.encode(json.marshal(patch)),
	},
}
