//! Control commands (DSP0236 1.3, clause 12). Their numbers are big-endian.

use super::{Eid, MessageType};
use crate::command::{Protocol, commands};
use crate::vdm::VendorId;
use crate::{Be16, Counted, DecodeError, Reader, Rest, Wire, codes, layout};

commands! {
    Protocol::Control;
    0x01 "SetEndpointID" SetEndpointId => Assignment,
    0x02 "GetEndpointID" GetEndpointId => EndpointId,
    0x03 "GetEndpointUUID" GetEndpointUuid => EndpointUuid,
    0x04 "GetMCTPVersionSupport" GetVersionSupport => VersionSupport,
    0x05 "GetMessageTypeSupport" GetMessageTypeSupport => MessageTypeSupport,
    0x06 "GetVendorDefinedMessageSupport" GetVendorSupport => VendorSupport,
    0x07 "ResolveEndpointID" ResolveEndpointId => NextHop,
    0x08 "AllocateEndpointIDs" AllocateEndpointIds => Allocation,
    0x09 "RoutingInformationUpdate" RoutingInformationUpdate => (),
    0x0a "GetRoutingTableEntries" GetRoutingTableEntries => RoutingTableEntries,
    0x0b "PrepareForEndpointDiscovery" PrepareForEndpointDiscovery => (),
    0x0c "EndpointDiscovery" EndpointDiscovery => (),
    0x0d "DiscoveryNotify" DiscoveryNotify => (),
    0x0e "GetNetworkID" GetNetworkId => NetworkId,
    0x0f "QueryHop" QueryHop => Hop,
    0x10 "ResolveUUID" ResolveUuid => ResolvedUuid,
    0x11 "QueryRateLimit" QueryRateLimit => Rest,
    0x12 "RequestTXRateLimit" RequestTxRateLimit => Rest,
    0x13 "UpdateRateLimit" UpdateRateLimit => Rest,
    0x14 "QuerySupportedInterfaces" QuerySupportedInterfaces => Rest,
}

/// The selector or handle that ends a walk.
pub const LAST: u8 = 0xff;

codes! {
    pub struct SetOperation(u8) {
        SET = 0 "set", FORCE = 1 "force", RESET = 2 "reset to static", SET_DISCOVERED = 3 "set discovered flag",
    }
    pub struct AllocateOperation(u8) { ALLOCATE = 0 "allocate", FORCE = 1 "force", QUERY = 2 "query" }
    pub struct AllocateStatus(u8) { ACCEPTED = 0 "accepted", REJECTED = 1 "rejected" }
    pub struct PhysicalBinding(u8) {
        SMBUS = 1 "SMBus", PCIE = 2 "PCIe VDM", USB = 3 "USB", KCS = 4 "KCS", SERIAL = 5 "serial", I3C = 6 "I3C",
    }
    pub struct PhysicalMedium(u8) {
        SMBUS_100_KHZ = 0x01 "SMBus 100 kHz",
        SMBUS_400_KHZ = 0x04 "SMBus 400 kHz",
        SMBUS_1_MHZ = 0x05 "SMBus 1 MHz",
        USB_2 = 0x11 "USB 2",
        SERIAL = 0x24 "asynchronous serial",
        I3C = 0x30 "I3C",
    }
}

layout! {
    pub struct SetEndpointId { pub operation: SetOperation, pub eid: Eid }
    pub struct Assignment { pub status: u8, pub eid: Eid, pub eid_pool_size: u8 }

    pub struct GetEndpointId {}
    pub struct EndpointId { pub eid: Eid, pub endpoint_type: u8, pub medium_specific: u8 }

    pub struct GetEndpointUuid {}
    pub struct EndpointUuid { pub uuid: [u8; 16] }

    pub struct GetVersionSupport { pub message_type: MessageType }
    pub struct VersionSupport { pub version: Counted<crate::version::MctpVersion> }

    pub struct GetMessageTypeSupport {}
    pub struct MessageTypeSupport { pub message_type: Counted<MessageType> }

    pub struct GetVendorSupport { pub selector: u8 }
    pub struct VendorSupport { pub next_selector: u8, pub vendor_id: VendorId, pub command_set: Be16 }

    pub struct ResolveEndpointId { pub target_eid: Eid }
    pub struct NextHop { pub bridge_eid: Eid, pub physical_address: Rest }

    pub struct AllocateEndpointIds { pub operation: AllocateOperation, pub count: u8, pub starting_eid: Eid }
    pub struct Allocation { pub status: AllocateStatus, pub pool_size: u8, pub first_eid: Eid }

    pub struct RoutingInformationUpdate { pub entries: Counted<RoutingUpdate> }
    /// The medium fixes the size of the address. This is the form for SMBus and I3C.
    pub struct RoutingUpdate { pub entry_type: u8, pub range_size: u8, pub first_eid: Eid, pub address: u8 }

    pub struct GetRoutingTableEntries { pub entry_handle: u8 }
    pub struct RoutingTableEntries { pub next_handle: u8, pub entries: Counted<RoutingEntry> }
    pub struct RoutingEntry {
        pub range_size: u8,
        pub starting_eid: Eid,
        pub type_and_port: u8,
        pub binding: PhysicalBinding,
        pub medium: PhysicalMedium,
        pub address: PhysicalAddress,
    }

    pub struct PrepareForEndpointDiscovery {}
    pub struct EndpointDiscovery {}
    pub struct DiscoveryNotify {}

    pub struct GetNetworkId {}
    pub struct NetworkId { pub network_id: [u8; 16] }

    pub struct QueryHop { pub target_eid: Eid, pub message_type: MessageType }
    /// A unit of 0 is the baseline.
    pub struct Hop {
        pub next_bridge_eid: Eid,
        pub message_type: MessageType,
        pub max_incoming_unit: Be16,
        pub max_outgoing_unit: Be16,
    }

    pub struct ResolveUuid { pub uuid: [u8; 16], pub entry_handle: u8 }
    pub struct ResolvedUuid { pub next_handle: u8, pub entries: Counted<UuidEntry> }
    pub struct UuidEntry {
        pub eid: Eid,
        pub binding: PhysicalBinding,
        pub medium: PhysicalMedium,
        pub address: PhysicalAddress,
    }

    // These four are optional, and are known by name alone.
    pub struct QueryRateLimit {}
    pub struct RequestTxRateLimit {}
    pub struct UpdateRateLimit {}
    pub struct QuerySupportedInterfaces {}
}

impl Assignment {
    pub const REJECTED: u8 = 0x10;
    pub const POOL_NEEDED: u8 = 1;
    pub const POOL_GIVEN: u8 = 2;

    /// A rejection has completion code 0 too.
    pub fn accepted(&self) -> bool {
        self.status & 0x30 == 0
    }

    pub fn has_pool(&self) -> bool {
        self.status & 3 == Self::POOL_GIVEN
    }
}

impl EndpointId {
    pub const BRIDGE: u8 = 0x10;
    pub const STATIC_IN_USE: u8 = 2;

    pub fn is_bridge(&self) -> bool {
        self.endpoint_type & 0x30 == Self::BRIDGE
    }
}

/// What a routing entry's EIDs belong to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RouteKind {
    Endpoint,
    /// A bridge, which has the first EID, and what is behind it.
    BridgeAndRange,
    Bridge,
    /// What is behind a bridge, without the bridge.
    Range,
}

impl RoutingEntry {
    /// A dynamic route through an SMBus port.
    pub fn smbus(kind: RouteKind, port: u8, starting_eid: Eid, range_size: u8, address: u8) -> Self {
        Self {
            range_size,
            starting_eid,
            type_and_port: (kind as u8) << 6 | port & 0x1f,
            binding: PhysicalBinding::SMBUS,
            medium: PhysicalMedium::SMBUS_400_KHZ,
            address: PhysicalAddress(vec![address << 1]),
        }
    }

    pub fn kind(&self) -> RouteKind {
        match self.type_and_port >> 6 {
            0 => RouteKind::Endpoint,
            1 => RouteKind::BridgeAndRange,
            2 => RouteKind::Bridge,
            _ => RouteKind::Range,
        }
    }

    pub fn covers(&self, eid: Eid) -> bool {
        eid.0.checked_sub(self.starting_eid.0).is_some_and(|offset| offset < self.range_size)
    }
}

/// A size, then an address in its medium's form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PhysicalAddress(pub Vec<u8>);

impl PhysicalAddress {
    /// SMBus and I3C addresses are sent shifted left by one.
    pub fn seven_bit(&self) -> Option<u8> {
        match self.0.as_slice() {
            [address] => Some(address >> 1),
            _ => None,
        }
    }
}

impl Wire for PhysicalAddress {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        Ok(Self(reader.sized_bytes::<u8>("address_size", name)?.to_vec()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        crate::write_sized::<u8>(&self.0, out);
    }
}
