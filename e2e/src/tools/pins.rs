//! Which package has which program.

use super::Package;

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
};
const KUBERNETES_CLIENT: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
};
const KUBERNETES_SERVER: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
};
const KUBERNETES_NODE: Package = Package {
    file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
    sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
};
const VAULT: Package = Package {
    file: "vault-2.0.1-hfc2019e_0.conda",
    sha256: "c76ca68dffd0ef1a685e5261e1e4ab9b40afc7e45ddc599b39cd65eddaef3f95",
};
const HELM: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
};
const PROMETHEUS: Package = Package {
    file: "prometheus-2.34.0-ha8f183a_0.tar.bz2",
    sha256: "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
};
const LUAJIT: Package = Package {
    file: "luajit-2.1.1744318430-h280c20c_0.conda",
    sha256: "ba8559635ebee997cfb3fe3ade3131bcae487e4b6e858770c2f0dc597b700044",
};
const ACTIONLINT: Package = Package {
    file: "actionlint-1.7.12-h8bc977c_0.conda",
    sha256: "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
};
const SOPS: Package = Package {
    file: "go-sops-3.13.1-hfc2019e_1.conda",
    sha256: "598feb84ead805c0e51c23eda80f109448a697752a54e98972ed2d0200d3e2a9",
};
const AGE: Package = Package {
    file: "age-1.3.1-hfc2019e_1.conda",
    sha256: "08a4c0253f8a5059fb501092eaf370378d881a885134876d7324774fa5cfbbec",
};
const COREDNS: Package = Package {
    file: "coredns-1.8.4-ha8f183a_0.tar.bz2",
    sha256: "c08a38880c25d4e5ac2be81f308530d3be55a25b7ee6cbeea67552a449273c7e",
};
const TRAEFIK: Package = Package {
    file: "traefik-3.7.1-h1266ff2_0.conda",
    sha256: "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a",
};
const CARGO_DENY: Package = Package {
    file: "cargo-deny-0.19.0-hb17b654_0.conda",
    sha256: "2fde7b941f0dbffabd1bbf73bd28bc7f68b122b3aa096fb8da26feca76000ce8",
};
const CARGO_MACHETE: Package = Package {
    file: "cargo-machete-0.9.1-hb17b654_0.conda",
    sha256: "6518233532c927a7b20dd22b8727ded255347657f3ab7b3e4a805b8f500c912d",
};
const SHELLCHECK: Package = Package {
    file: "shellcheck-0.11.0-ha770c72_1.conda",
    sha256: "09335c4ce927c3c47ffbe4f13c18b21cc0bf7b661dba8f7caba699f9e9f26bf3",
};

/// Each tool, its file name, and the package that has it under `bin/`.
pub(super) const TOOLS: &[(Tool, &str, Package)] = &[
    (Tool::Etcd, "etcd", ETCD),
    (Tool::ApiServer, "kube-apiserver", KUBERNETES_SERVER),
    (Tool::ControllerManager, "kube-controller-manager", KUBERNETES_SERVER),
    (Tool::Scheduler, "kube-scheduler", KUBERNETES_SERVER),
    (Tool::Kubelet, "kubelet", KUBERNETES_NODE),
    (Tool::Kubectl, "kubectl", KUBERNETES_CLIENT),
    (Tool::Helm, "helm", HELM),
    (Tool::Prometheus, "prometheus", PROMETHEUS),
    (Tool::Lua, "luajit-2.1.1744318430", LUAJIT),
    (Tool::Actionlint, "actionlint", ACTIONLINT),
    (Tool::Sops, "sops", SOPS),
    (Tool::Vault, "vault", VAULT),
    (Tool::AgeKeygen, "age-keygen", AGE),
    (Tool::CoreDns, "coredns", COREDNS),
    (Tool::Traefik, "traefik", TRAEFIK),
    (Tool::CargoDeny, "cargo-deny", CARGO_DENY),
    (Tool::CargoMachete, "cargo-machete", CARGO_MACHETE),
    (Tool::Shellcheck, "shellcheck", SHELLCHECK),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Kubelet,
    Kubectl,
    Helm,
    Prometheus,
    /// LuaJIT, which speaks Lua 5.1 as Argo CD does.
    Lua,
    Actionlint,
    Sops,
    Vault,
    AgeKeygen,
    CoreDns,
    Traefik,
    CargoDeny,
    CargoMachete,
    Shellcheck,
}
