"""Prints what sushy, the Redfish client of OpenStack Ironic, makes of a service's hardware.

Arguments: URL USER PASSWORD CERTIFICATE
"""

import json
import sys
from typing import Any

import sushy


def read(root: Any) -> dict[str, object]:
    (system,) = root.get_system_collection().get_members()
    processors = system.processors.get_members()
    chassis = root.get_chassis_collection().get_members()
    fabrics = root.get_fabric_collection().get_members()
    devices = system.pcie_devices.get_members()
    return {
        "system": [system.identity, system.status.health.value],
        "managers": [manager.identity for manager in system.managers],
        "processors": {it.identity: it.processor_type.value for it in processors},
        "serial numbers": {it.identity: it.serial_number for it in chassis},
        "firmware versions": {it.identity: it.firmware_version for it in devices},
        "endpoints": {it.identity: len(it.endpoints.get_members()) for it in fabrics},
    }


def main(url: str, user: str, password: str, certificate: str) -> None:
    login = sushy.auth.SessionAuth(user, password)
    root = sushy.Sushy(f"{url}/redfish/v1", verify=certificate, auth=login)
    print(json.dumps(read(root)))
    login.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
