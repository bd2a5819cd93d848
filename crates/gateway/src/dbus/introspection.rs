//! The XML by which OpenBMC's mapper finds every object. It holds only our constants and checked paths.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::calls::is_writable;
use super::objects::MANAGERS;
use super::sensor::LEVELS;
use super::tree::Tree;

const START: &str = r#"<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
"http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
<interface name="org.freedesktop.DBus.Peer">
 <method name="Ping"/>
 <method name="GetMachineId"><arg type="s" direction="out"/></method>
</interface>
<interface name="org.freedesktop.DBus.Introspectable">
 <method name="Introspect"><arg type="s" direction="out"/></method>
</interface>
<interface name="org.freedesktop.DBus.Properties">
 <method name="Get"><arg type="s"/><arg type="s"/><arg type="v" direction="out"/></method>
 <method name="GetAll"><arg type="s"/><arg type="a{sv}" direction="out"/></method>
 <method name="Set"><arg type="s"/><arg type="s"/><arg type="v"/></method>
 <signal name="PropertiesChanged"><arg type="s"/><arg type="a{sv}"/><arg type="as"/></signal>
</interface>
"#;

const MANAGER: &str = r#"<interface name="org.freedesktop.DBus.ObjectManager">
 <method name="GetManagedObjects"><arg type="a{oa{sa{sv}}}" direction="out"/></method>
 <signal name="InterfacesAdded"><arg type="o"/><arg type="a{sa{sv}}"/></signal>
 <signal name="InterfacesRemoved"><arg type="o"/><arg type="as"/></signal>
</interface>
"#;

/// `None` if nothing is at or under `path`.
pub(super) fn describe(tree: &Tree, path: &str, now: Instant) -> Option<String> {
    let start = format!("{}/", path.trim_end_matches('/'));
    let paths = tree.below(path).map(|(path, _)| &**path).chain(MANAGERS);
    let children = BTreeSet::from_iter(paths.filter_map(|path| path.strip_prefix(&start)?.split('/').next()));
    let (object, is_manager) = (tree.get(path), MANAGERS.contains(&path));
    if object.is_none() && !is_manager && children.is_empty() {
        return None;
    }
    let mut xml = format!("{START}{}", if is_manager { MANAGER } else { "" });
    for interface in object.into_iter().flat_map(|object| object.interfaces(now).0) {
        xml += &format!("<interface name=\"{}\">\n", interface.name);
        for (name, value) in &interface.properties.0 {
            let access = if is_writable(interface.name, name) { "readwrite" } else { "read" };
            xml +=
                &format!(" <property name=\"{name}\" type=\"{}\" access=\"{access}\"/>\n", value.signature());
        }
        let level = LEVELS.iter().filter(|level| level.interface == interface.name);
        for name in level.flat_map(|level| level.asserted.iter().chain(&level.deasserted)) {
            xml += &format!(" <signal name=\"{name}\"><arg type=\"d\"/></signal>\n");
        }
        xml += "</interface>\n";
    }
    xml.extend(children.into_iter().map(|name| format!("<node name=\"{name}\"/>\n")));
    Some(xml + "</node>\n")
}
