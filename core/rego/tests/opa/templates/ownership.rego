package ownership

metadata := input.review.object.metadata

default is_update := false

is_update if input.review.operation == "UPDATE"

violation contains {"msg": sprintf("lacks %v", [missing])} if {
  missing := {"app", "team"} - {name | some name, _ in metadata.labels}
  missing != set()
}

violation contains {"msg": "foreign app"} if {
  not regex.match(input.parameters.teams[metadata.labels.team], metadata.labels.app)
}

violation contains {"msg": "unknown team"} if not input.parameters.teams[metadata.labels.team]

violation contains {"msg": "new team"} if {
  is_update
  not input.review.oldObject.metadata.labels.team == metadata.labels.team
}

violation contains {"msg": concat(" ", ["like", name])} if {
  some name, other in data.inventory.namespace[metadata.namespace].v1[input.review.object.kind]
  name != metadata.name
  every label, value in other.metadata.labels {
    metadata.labels[label] == value
  }
}
