# Has the controller manager sign with the authority in the file SIGNER, unless the operator has named another.
manifest=/etc/kubernetes/manifests/kube-controller-manager.yaml
# The kubelet ignores a file whose name starts with a dot.
cp -p "$manifest" "${manifest%/*}/.new"
sed -E "s,(--cluster-signing-cert-file=/etc/kubernetes/pki/)(signing-)?ca.crt,\1$SIGNER," "$manifest" >"${manifest%/*}/.new"
mv "${manifest%/*}/.new" "$manifest"
[ "$SIGNER" != ca.crt ] || rm -f /etc/kubernetes/pki/signing-ca.crt
