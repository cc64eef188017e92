# Adds what kubeadm leaves out: it puts only one authority into a kubeconfig, and no chain behind a certificate.
authorities=$(base64 --wrap=0 /etc/kubernetes/pki/ca.crt)
for name in admin super-admin controller-manager scheduler kubelet; do
    [ ! -e "/etc/kubernetes/$name.conf" ] ||
        sed -i "s|\(certificate-authority-data:\) .*|\1 $authorities|" "/etc/kubernetes/$name.conf"
done
# The API server notices the change by itself.
served=/etc/kubernetes/pki/apiserver.crt
if [ -e /etc/kubernetes/pki/ca-chain.crt ]; then
    sed '/END CERTIFICATE/q' "$served" | cat - /etc/kubernetes/pki/ca-chain.crt >"$served.new"
    mv "$served.new" "$served"
fi
