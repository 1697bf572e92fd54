//! Quantities in the messages of `check`.

use doorward_e2e::process::doorward;
use doorward_e2e::{Folder, assert_mentions};

const STATE: &str = "
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: default}
spec:
  limits:
  - {type: Container, max: {memory: 2.2Gi}}
  - {type: PersistentVolumeClaim, min: {storage: '2147483648'}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound, namespace: default}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 4Gi}}}
status: {phase: Bound, capacity: {storage: '4294967296'}}
";

const MANIFESTS: &str = "
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  resources: {requests: {memory: 1Gi}}
  containers:
  - {name: a, image: a, resources: {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 0.5, memory: 1Gi}}}
  - {name: b, image: b, resources: {requests: {memory: 1.1Gi}, limits: {memory: 3Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: new}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bound}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}
";

#[test]
fn messages_give_quantities_as_people_write_them() {
    let folder = Folder::default();
    let ran = doorward(&["check", "--state", &folder.write("state.yaml", STATE)], MANIFESTS);
    assert_mentions(
        &ran.out,
        &[
            "its limit of 1Gi",
            "its limit of 500m",
            "at least 3.1Gi, which the containers need",
            "a limit of at most 2.2Gi for memory",
            "a request of at least 2Gi for storage",
            "the 4Gi that the volume has",
        ],
    );
}
