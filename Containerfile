# The service, for the chart in charts/drydock. BASE is Debian 12 or later, or an image made from it.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3-venv
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY drydock /source/drydock
RUN python3 -m venv /opt/drydock \
    && /opt/drydock/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM ${BASE}
# ipmitool and virsh reach BMCs. ipxe has the network boot loaders. GRUB, mtools and xorriso make virtual CDs.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates grub-common grub-efi-amd64-bin grub-pc-bin ipmitool ipxe libvirt-clients mtools \
        openssh-client python3 tini xorriso \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/drydock --shell /usr/sbin/nologin drydock \
    && install -d -o drydock -g drydock -m 0711 /var/lib/drydock \
    && install -d /etc/drydock \
    && printf '[DEFAULT]\nstate_dir = /var/lib/drydock\n[api]\nbind = 0.0.0.0:9000\n' > /etc/drydock/drydock.conf
COPY --from=build /opt/drydock /opt/drydock
ENV PATH=/opt/drydock/bin:/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9000 9001
# tini reaps what the drivers' programs leave behind.
ENTRYPOINT ["tini", "--", "drydock"]
CMD ["serve"]
