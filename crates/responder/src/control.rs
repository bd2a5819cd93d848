//! An endpoint's or a bridge's side of MCTP control.

use sideband_wire::command::CompletionCode as Code;
use sideband_wire::mctp::control::*;
use sideband_wire::mctp::{Eid, MessageType};
use sideband_wire::vdm::{OCP_COMMAND_SET, VendorId};
use sideband_wire::version::{MctpVersion, Version};
use sideband_wire::{Be16, Counted, Rest};

use crate::{Call, Served};

const TYPE_UNSUPPORTED: Code = Code(0x80);
/// As many as fit one packet.
const ENTRIES_PER_PAGE: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Control {
    pub eid: Eid,
    /// The EID is static, and Set Endpoint ID cannot change it.
    pub eid_is_fixed: bool,
    pub uuid: [u8; 16],
    /// Control itself is one of them.
    pub message_types: Vec<MessageType>,
    pub vendors: Vec<VendorId>,
    /// Who last set the EID.
    pub bus_owner: Option<Eid>,
    pub discovered: bool,
    pub bridge: Option<Bridging>,
}

#[derive(Debug, Clone, Default)]
pub struct Bridging {
    pub pool_size: u8,
    /// The first EID and the count.
    pub pool: Option<(Eid, u8)>,
    /// What is behind the bridge, each with its UUID. Whoever assigns those EIDs keeps this.
    pub routes: Vec<(RoutingEntry, [u8; 16])>,
    /// What the bus owner has said is in front of it.
    pub upstream: Vec<RoutingEntry>,
}

impl Control {
    /// `None` where the specification wants silence.
    pub fn serve(&mut self, call: &Call<'_>, from: Eid) -> Option<Vec<u8>> {
        if call.header.is::<EndpointDiscovery>() && self.discovered {
            return None;
        }
        let response = None
            .or_else(|| call.serve(|request| self.set_eid(request, from)))
            .or_else(|| call.serve(|GetEndpointId {}| Ok(self.endpoint_id())))
            .or_else(|| call.serve(|GetEndpointUuid {}| Ok(EndpointUuid { uuid: self.uuid })))
            .or_else(|| call.serve(|request| self.versions(request)))
            .or_else(|| {
                let message_type = Counted(self.message_types.clone());
                call.serve(|GetMessageTypeSupport {}| Ok(MessageTypeSupport { message_type }))
            })
            .or_else(|| call.serve(|request| self.vendor(request)))
            .or_else(|| {
                call.serve(|PrepareForEndpointDiscovery {}| {
                    self.discovered = false;
                    Ok(())
                })
            })
            .or_else(|| call.serve(|EndpointDiscovery {}| Ok(())))
            .or_else(|| self.bridge.as_mut()?.serve(call, self.uuid));
        Some(response.unwrap_or_else(|| call.refuse(Code::UNSUPPORTED_COMMAND)))
    }

    fn set_eid(
        &mut self,
        SetEndpointId { operation, eid }: SetEndpointId,
        from: Eid,
    ) -> Served<SetEndpointId> {
        let mut status = 0;
        match operation {
            SetOperation::SET | SetOperation::FORCE if !eid.is_assignable() => {
                return Err(Code::INVALID_DATA);
            }
            SetOperation::SET | SetOperation::FORCE if self.eid_is_fixed && eid != self.eid => {
                status = Assignment::REJECTED;
            }
            SetOperation::SET | SetOperation::FORCE => (self.eid, self.bus_owner) = (eid, Some(from)),
            SetOperation::RESET if self.eid_is_fixed => {}
            SetOperation::SET_DISCOVERED => {}
            _ => return Err(Code::INVALID_DATA),
        }
        self.discovered = true;
        status |= match &self.bridge {
            Some(Bridging { pool: Some(_), .. }) => Assignment::POOL_GIVEN,
            Some(_) => Assignment::POOL_NEEDED,
            None => 0,
        };
        Ok(Assignment {
            status,
            eid: self.eid,
            eid_pool_size: self.bridge.as_ref().map_or(0, |b| b.pool_size),
        })
    }

    fn endpoint_id(&self) -> EndpointId {
        let role = if self.bridge.is_some() { EndpointId::BRIDGE } else { 0 };
        let kind = if self.eid_is_fixed { EndpointId::STATIC_IN_USE } else { 0 };
        EndpointId { eid: self.eid, endpoint_type: role | kind, medium_specific: 0 }
    }

    /// For a message type, this is the version of its MCTP binding.
    fn versions(&self, GetVersionSupport { message_type }: GetVersionSupport) -> Served<GetVersionSupport> {
        let version = match message_type {
            MessageType::BASE_SPECIFICATION | MessageType::CONTROL => Version::new(1, 3, 3),
            MessageType::PLDM | MessageType::SPDM if self.message_types.contains(&message_type) => {
                Version::new(1, 0, 0)
            }
            _ => return Err(TYPE_UNSUPPORTED),
        };
        Ok(VersionSupport { version: Counted(vec![MctpVersion(version)]) })
    }

    fn vendor(&self, GetVendorSupport { selector }: GetVendorSupport) -> Served<GetVendorSupport> {
        if self.vendors.is_empty() {
            return Err(Code::UNSUPPORTED_COMMAND);
        }
        let vendor_id = *self.vendors.get(usize::from(selector)).ok_or(Code::INVALID_DATA)?;
        let next_selector = if usize::from(selector) + 1 < self.vendors.len() { selector + 1 } else { LAST };
        Ok(VendorSupport { next_selector, vendor_id, command_set: Be16(OCP_COMMAND_SET) })
    }
}

impl Bridging {
    fn serve(&mut self, call: &Call<'_>, uuid: [u8; 16]) -> Option<Vec<u8>> {
        None.or_else(|| call.serve(|request| self.allocate(request)))
            .or_else(|| call.serve(|request| self.routing_table(request)))
            .or_else(|| call.serve(|request| self.learn_routes(request)))
            .or_else(|| call.serve(|request| self.resolve_uuid(request)))
            .or_else(|| call.serve(|GetNetworkId {}| Ok(NetworkId { network_id: uuid })))
            .or_else(|| {
                call.serve(|ResolveEndpointId { target_eid }| {
                    let (bridge_eid, route) = self.next_hop(target_eid)?;
                    Ok(NextHop { bridge_eid, physical_address: Rest(route.address.0.clone()) })
                })
            })
            .or_else(|| {
                call.serve(|QueryHop { target_eid, message_type }| {
                    let (hop, _) = self.next_hop(target_eid)?;
                    let next_bridge_eid = if hop == target_eid { Eid::NULL } else { hop };
                    Ok(Hop {
                        next_bridge_eid,
                        message_type,
                        max_incoming_unit: Be16(0),
                        max_outgoing_unit: Be16(0),
                    })
                })
            })
    }

    fn entries(&self) -> impl Iterator<Item = &RoutingEntry> {
        self.routes.iter().map(|(entry, _)| entry).chain(&self.upstream)
    }

    /// The target itself if it is next door, or else the bridge in front of it.
    fn next_hop(&self, target: Eid) -> Result<(Eid, &RoutingEntry), Code> {
        let route = self.entries().find(|entry| entry.covers(target)).ok_or(Code::INVALID_DATA)?;
        let next_door =
            |entry: &&RoutingEntry| entry.address == route.address && entry.kind() != RouteKind::Range;
        Ok((self.entries().find(next_door).map_or(target, |entry| entry.starting_eid), route))
    }

    fn allocate(&mut self, request: AllocateEndpointIds) -> Served<AllocateEndpointIds> {
        let AllocateEndpointIds { operation, count, starting_eid } = request;
        let fits = starting_eid.is_assignable() && u16::from(starting_eid.0) + u16::from(count) <= 0xff;
        let mut status = AllocateStatus::ACCEPTED;
        match operation {
            AllocateOperation::QUERY => {}
            _ if count > self.pool_size || !fits => return Err(Code::INVALID_DATA),
            AllocateOperation::ALLOCATE if self.pool.is_some_and(|pool| pool != (starting_eid, count)) => {
                status = AllocateStatus::REJECTED;
            }
            AllocateOperation::ALLOCATE | AllocateOperation::FORCE => self.pool = Some((starting_eid, count)),
            _ => return Err(Code::INVALID_DATA),
        }
        Ok(Allocation { status, pool_size: self.pool_size, first_eid: self.pool.unwrap_or_default().0 })
    }

    fn routing_table(&self, request: GetRoutingTableEntries) -> Served<GetRoutingTableEntries> {
        let skipped = usize::from(request.entry_handle) * ENTRIES_PER_PAGE;
        let entries: Vec<_> = self.entries().skip(skipped).take(ENTRIES_PER_PAGE).cloned().collect();
        if entries.is_empty() && skipped > 0 {
            return Err(Code::INVALID_DATA);
        }
        let more = self.entries().count() > skipped + ENTRIES_PER_PAGE;
        let next_handle = if more { request.entry_handle.saturating_add(1) } else { LAST };
        Ok(RoutingTableEntries { next_handle, entries: Counted(entries) })
    }

    fn learn_routes(&mut self, update: RoutingInformationUpdate) -> Served<RoutingInformationUpdate> {
        let entry = |RoutingUpdate { entry_type, range_size, first_eid, address }| {
            let kinds = [RouteKind::Endpoint, RouteKind::BridgeAndRange, RouteKind::Bridge, RouteKind::Range];
            let kind = *kinds.get(usize::from(entry_type & 0x0f)).ok_or(Code::INVALID_DATA)?;
            Ok(RoutingEntry::smbus(kind, 0, first_eid, range_size, address >> 1))
        };
        self.upstream = update.entries.0.into_iter().map(entry).collect::<Result<_, Code>>()?;
        Ok(())
    }

    fn resolve_uuid(&self, request: ResolveUuid) -> Served<ResolveUuid> {
        let matching = self
            .routes
            .iter()
            .filter(|(entry, uuid)| *uuid == request.uuid && entry.kind() != RouteKind::Range);
        let entries = matching.map(|(entry, _)| UuidEntry {
            eid: entry.starting_eid,
            binding: entry.binding,
            medium: entry.medium,
            address: entry.address.clone(),
        });
        Ok(ResolvedUuid { next_handle: LAST, entries: Counted(entries.collect()) })
    }
}
