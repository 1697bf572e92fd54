# A seed for the target `policies`, with each place that a variable can have in a JSON patch.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: patches}
spec:
  rules:
    - name: block
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchesJson6902: |
          - op: add
            path: /metadata/annotations
            value:
              {{ request.object.kind }}: '{{ request.operation }}'
              joined: {{ request.object.kind }}-a # {{ request.operation }}
              text: |
                {{ to_string(request.object.spec) }}
    - name: flow
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        foreach:
          - list: request.object.spec.containers
            patchesJson6902: '[{"op": "add", "path": "/spec/containers/{{ elementIndex }}/args", "value": [{{ element.name }}]}]'
          - list: "['/spec/hostname']"
            patchesJson6902: "{{ to_string([{op: 'add', path: element, value: 'a'} ]) }}"
