# Has the kubelet log in with the certificate and key in the file LOGIN.
current=/var/lib/kubelet/pki/kubelet-client-current.pem
ln --symbolic --force "$LOGIN" "$current"
sed -i -E "s,(client-certificate|client-key)(-data)?: .*,\1: $current," /etc/kubernetes/kubelet.conf
# A kubelet that has its serving certificate from the cluster asks for a new one. Any other has no such file.
rm -f /var/lib/kubelet/pki/kubelet-server-current.pem
