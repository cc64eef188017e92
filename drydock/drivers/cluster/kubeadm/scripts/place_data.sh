# Gives etcd the data that waits in STAGE.
install -d -m 700 /var/lib/etcd
mv "$STAGE/data/member" /var/lib/etcd/
rm -rf "$STAGE"
