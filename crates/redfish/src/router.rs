//! What each URI names, who may do what to it, and the code that does it.
//!
//! A module under `resources` adds its own routes:
//!
//! ```text
//! router
//!     .at("/redfish/v1/Chassis/{}/Controls/{}", |view, [slot, cap]| Some(control(view, view.module(slot)?, cap)?))
//!     .patch(ConfigureManager, set_cap)
//!     .action("Control.ResetToDefaults", ConfigureManager, reset);
//!
//! async fn set_cap(mut call: Call, [slot, cap]: [String; 2]) -> Outcome { … }
//! ```
//!
//! Several routes may share a pattern: the first whose function gives `Some` has the URI. Privileges follow DMTF's
//! privilege registry, which `cargo xtask interop` checks.

use std::pin::Pin;
use std::sync::Arc;

use hyper::Method;
use hyper::header::HeaderValue;
use serde_json::Value;
use sideband_service::Privilege;

use crate::call::{Call, Outcome};
use crate::etag;
use crate::resources::{Content, View};
use crate::schema::link;

const ANY: &str = "{}";
const USUAL_SEGMENTS: usize = 12;

pub(crate) type Work<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Lookup<T> = Arc<dyn Fn(&View, &[&str]) -> Option<T> + Send + Sync>;
type Handler = Box<dyn Fn(Call, &[&str]) -> Work<Outcome> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Router {
    routes: Vec<Route>,
    /// Each parent's pattern, and the last segment of a child that it links to.
    links: Vec<(String, String)>,
    oem_schemas: Vec<OemSchema>,
}

pub(crate) struct OemSchema {
    pub(crate) uri: String,
    pub(crate) namespaces: &'static [&'static str],
}

pub(crate) struct Route {
    pattern: String,
    segments: Vec<Box<str>>,
    /// Of an action, this describes the resource that has it.
    describe: Lookup<Content>,
    owner: Option<Lookup<String>>,
    pub(crate) read: Option<Access>,
    pub(crate) action: Option<&'static str>,
    pub(crate) operations: Vec<Operation>,
    is_unlinked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Without credentials too.
    Anyone,
    Needs(Privilege),
    /// The resource's owner needs no privilege.
    OwnerOr(Privilege),
}

pub(crate) struct Operation {
    pub(crate) method: Method,
    pub(crate) access: Access,
    pub(crate) handler: Handler,
    pub(crate) takes_upload: bool,
}

/// A URI that names something.
pub(crate) struct Found<'a> {
    pub(crate) route: &'a Route,
    pub(crate) ids: Vec<&'a str>,
    pub(crate) content: Content,
}

/// A route that is being added. Its pattern has `N` of `{}`.
pub(crate) struct Adding<'a, const N: usize> {
    router: &'a mut Router,
    index: usize,
}

impl From<Privilege> for Access {
    fn from(privilege: Privilege) -> Self {
        Self::Needs(privilege)
    }
}

/// A URI names the same resource with a slash at its end.
pub(crate) fn trimmed(path: &str) -> &str {
    path.strip_suffix('/').unwrap_or(path)
}

impl Router {
    /// A resource that anyone who has logged in may read. `describe` gets what stood for each `{}`.
    pub(crate) fn at<const N: usize, C: Into<Content>>(
        &mut self,
        pattern: &str,
        describe: impl Fn(&View, [&str; N]) -> Option<C> + Send + Sync + 'static,
    ) -> Adding<'_, N> {
        debug_assert_eq!(pattern.matches(ANY).count(), N, "{pattern}");
        let describe: Lookup<Content> =
            Arc::new(move |view, ids| describe(view, ids.try_into().ok()?).map(Into::into));
        self.routes.push(Route { read: Some(Privilege::Login.into()), ..Route::new(pattern, describe) });
        Adding { index: self.routes.len() - 1, router: self }
    }

    /// A resource that is always there.
    pub(crate) fn fixed<C: Into<Content>>(
        &mut self,
        uri: &str,
        describe: impl Fn(&View) -> C + Send + Sync + 'static,
    ) -> Adding<'_, 0> {
        self.at(uri, move |view, []| Some(describe(view)))
    }

    /// Serves a CSDL file of our own, such as `Name_v1.xml`, and lists it in `$metadata`.
    pub(crate) fn oem_schema(&mut self, file: &str, namespaces: &'static [&'static str], csdl: &'static str) {
        let uri = format!("/redfish/v1/Schemas/{file}");
        self.fixed(&uri, |_| Content::Xml(csdl.into())).readable_by(Access::Anyone);
        self.oem_schemas.push(OemSchema { uri, namespaces });
    }

    pub(crate) fn oem_schemas(&self) -> &[OemSchema] {
        &self.oem_schemas
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &str> {
        self.routes.iter().map(|route| route.pattern.as_str())
    }

    /// The last segments of the children that asked for a link from `parent`.
    pub(crate) fn children<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = &'a str> {
        self.links.iter().filter(move |(pattern, _)| pattern == parent).map(|(_, child)| child.as_str())
    }

    /// Whether `path` takes `method` without credentials. This looks nothing up.
    pub(crate) fn is_open(&self, method: &Method, path: &str) -> bool {
        let path = trimmed(path);
        self.routes.iter().any(|route| route.pattern == path && route.access(method) == Some(Access::Anyone))
    }

    pub(crate) fn find<'a>(&'a self, view: &View, path: &'a str) -> Option<Found<'a>> {
        let path = trimmed(path);
        let mut segments = Vec::with_capacity(USUAL_SEGMENTS);
        segments.extend(path.split('/'));
        self.routes.iter().filter(|route| route.segments.len() == segments.len()).find_map(|route| {
            let ids = route.ids_in(&segments)?;
            let mut content = (route.describe)(view, &ids)?;
            if let Content::Tree(Value::Object(fields)) = &mut content {
                let children = self.children(&route.pattern).filter(|_| !route.is_unlinked);
                fields.extend(children.map(|child| (child.into(), link(format!("{path}/{child}")))));
            }
            if let (Content::Tree(resource), Some(_)) = (&mut content, route.operation(&Method::PATCH)) {
                etag::stamp(resource);
            }
            Some(Found { route, ids, content })
        })
    }
}

impl Route {
    fn new(pattern: &str, describe: Lookup<Content>) -> Self {
        let segments = pattern.split('/').map(Box::from).collect();
        let operations = Vec::new();
        Self {
            pattern: pattern.into(),
            segments,
            describe,
            owner: None,
            read: None,
            action: None,
            operations,
            is_unlinked: false,
        }
    }

    /// For resources that no pattern lists: whoever finds one gives its URI as the one ID. Without `read`, an action.
    pub(crate) fn unlisted<F: Future<Output = Outcome> + Send + 'static>(
        read: Option<Privilege>,
        write: Privilege,
        methods: impl Iterator<Item = Method>,
        handler: fn(Call, [String; 1]) -> F,
    ) -> Self {
        let mut route = Self::new("", Arc::new(|_, _| None));
        (route.read, route.action) = (read.map(Into::into), read.is_none().then_some("The action"));
        methods.for_each(|method| route.add(method, write.into(), handler));
        route
    }

    /// Of as many segments as the pattern has.
    fn ids_in<'a>(&self, segments: &[&'a str]) -> Option<Vec<&'a str>> {
        let pairs = || self.segments.iter().map(|ours| &**ours).zip(segments.iter().copied());
        let matches = pairs().rev().all(|(ours, theirs)| ours == ANY || ours == theirs);
        matches.then(|| pairs().filter(|(ours, _)| *ours == ANY).map(|(_, id)| id).collect())
    }

    pub(crate) fn operation(&self, method: &Method) -> Option<&Operation> {
        self.operations.iter().find(|operation| operation.method == method)
    }

    /// `None` if it does not take the method.
    pub(crate) fn access(&self, method: &Method) -> Option<Access> {
        match *method {
            Method::GET | Method::HEAD => self.read,
            _ => self.operation(method).map(|operation| operation.access),
        }
    }

    /// For the `Allow` header. `more` is a method that another route takes at the same URI.
    pub(crate) fn methods(&self, more: Option<&'static str>) -> HeaderValue {
        const READS: &str = "GET, HEAD";
        if self.read.is_some() && self.operations.is_empty() && more.is_none() {
            return const { HeaderValue::from_static(READS) };
        }
        let writes = self.operations.iter().map(|operation| operation.method.as_str());
        let all = Vec::from_iter(self.read.map(|_| READS).into_iter().chain(writes).chain(more));
        all.join(", ").try_into().unwrap_or(HeaderValue::from_static(READS))
    }

    fn add<const N: usize, F: Future<Output = Outcome> + Send + 'static>(
        &mut self,
        method: Method,
        access: Access,
        handler: impl Fn(Call, [String; N]) -> F + Send + Sync + 'static,
    ) {
        let handler: Handler = Box::new(move |call, ids| {
            let id = |index| ids.get(index).map_or_else(String::new, |id: &&str| (*id).to_owned());
            Box::pin(handler(call, std::array::from_fn(id)))
        });
        self.operations.push(Operation { method, access, handler, takes_upload: false });
    }
}

impl Found<'_> {
    pub(crate) fn admits(&self, view: &View, access: Access) -> bool {
        let owner = || self.route.owner.as_ref().and_then(|owner| owner(view, &self.ids));
        match (access, view.caller) {
            (Access::Anyone, _) => true,
            (_, None) => false,
            (Access::Needs(privilege), Some(caller)) => caller.may(privilege),
            (Access::OwnerOr(privilege), Some(caller)) => {
                caller.may(privilege) || owner().is_some_and(|owner| owner == *caller.user)
            }
        }
    }
}

macro_rules! operations {
    ($($name:ident $method:ident)*) => {$(
        pub(crate) fn $name<F: Future<Output = Outcome> + Send + 'static>(
            self,
            access: impl Into<Access>,
            handler: impl Fn(Call, [String; N]) -> F + Send + Sync + 'static,
        ) -> Self {
            self.with(|route| route.add(Method::$method, access.into(), handler))
        }
    )*};
}

impl<const N: usize> Adding<'_, N> {
    operations!(patch PATCH post POST delete DELETE);

    /// Takes POST at `…/Actions/NAME`. An OEM action's name starts with `Oem/`. The resource lists it itself, with
    /// [`crate::schema::action`].
    pub(crate) fn action<F: Future<Output = Outcome> + Send + 'static>(
        self,
        name: &'static str,
        access: impl Into<Access>,
        handler: impl Fn(Call, [String; N]) -> F + Send + Sync + 'static,
    ) -> Self {
        if let Some(resource) = self.router.routes.get(self.index) {
            let mut route =
                Route::new(&format!("{}/Actions/{name}", resource.pattern), resource.describe.clone());
            (route.action, route.owner) = (name.rsplit('/').next(), resource.owner.clone());
            route.add(Method::POST, access.into(), handler);
            self.router.routes.push(route);
        }
        self
    }

    /// Takes a POST whose body comes unread, as [`Call::upload`]. The URI takes no GET.
    pub(crate) fn upload<F: Future<Output = Outcome> + Send + 'static>(
        self,
        privilege: Privilege,
        handler: impl Fn(Call, [String; N]) -> F + Send + Sync + 'static,
    ) -> Self {
        self.post(privilege, handler).with(|route| {
            route.read = None;
            route
                .operations
                .iter_mut()
                .for_each(|operation| operation.takes_upload = operation.method == Method::POST);
        })
    }

    pub(crate) fn readable_by(self, access: impl Into<Access>) -> Self {
        self.with(|route| route.read = Some(access.into()))
    }

    /// Names the account that [`Access::OwnerOr`] lets in.
    pub(crate) fn owned_by(
        self,
        owner: impl Fn(&View, [&str; N]) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.with(|route| route.owner = Some(Arc::new(move |view, ids| owner(view, ids.try_into().ok()?))))
    }

    /// Every resource one segment up links to this one, by a property that has the last segment's name.
    pub(crate) fn linked(self) -> Self {
        let halves = self.router.routes.get(self.index).and_then(|route| route.pattern.rsplit_once('/'));
        self.router.links.extend(halves.map(|(parent, child)| (parent.into(), child.into())));
        self
    }

    /// This one lacks the children that are [`Self::linked`] from the other routes of its pattern.
    pub(crate) fn unlinked(self) -> Self {
        self.with(|route| route.is_unlinked = true)
    }

    fn with(self, change: impl FnOnce(&mut Route)) -> Self {
        self.router.routes.get_mut(self.index).map(change);
        self
    }
}
