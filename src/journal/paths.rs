//! Many paths in little memory: a tree of names, in which each directory is stored once.

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A file or directory. Its parent always has a lower number.
pub type Node = u32;
pub const ROOT: Node = 0;

pub struct Paths {
    /// For each node, its parent and the end of its name in `names`.
    nodes: Vec<(Node, u32)>,
    names: String,
}

impl Paths {
    pub fn nodes(&self) -> std::ops::Range<Node> {
        ROOT + 1..self.nodes.len() as Node
    }

    pub fn parent(&self, node: Node) -> Node {
        self.nodes[node as usize].0
    }

    pub fn name(&self, node: Node) -> &str {
        &self.names[self.nodes[node as usize - 1].1 as usize..self.nodes[node as usize].1 as usize]
    }

    /// The names of the path, the last one first.
    pub fn names_upward(&self, node: Node) -> impl Iterator<Item = &str> {
        let ancestors = std::iter::successors(Some(node), |&node| Some(self.parent(node)));
        ancestors.take_while(|&node| node != ROOT).map(|node| self.name(node))
    }

    /// The last `count` names of the path.
    pub fn end_of(&self, node: Node, count: usize) -> String {
        let mut names: Vec<_> = self.names_upward(node).take(count).collect();
        names.reverse();
        names.join("/")
    }

    pub fn path(&self, node: Node) -> String {
        self.end_of(node, usize::MAX)
    }
}

/// [`Paths`] while they are being added to.
pub struct PathsBuilder {
    pub paths: Paths,
    index: HashTable<Node>,
}

impl Default for PathsBuilder {
    fn default() -> Self {
        Self { paths: Paths { nodes: vec![(ROOT, 0)], names: String::new() }, index: HashTable::new() }
    }
}

impl PathsBuilder {
    pub fn add(&mut self, path: &str) -> Node {
        path.split('/').fold(ROOT, |parent, name| self.child(parent, name))
    }

    fn child(&mut self, parent: Node, name: &str) -> Node {
        let (paths, hash) =
            (&mut self.paths, |parent: Node, name: &str| xxh3_64_with_seed(name.as_bytes(), parent.into()));
        let is_it = |&node: &Node| paths.parent(node) == parent && paths.name(node) == name;
        if let Some(&node) = self.index.find(hash(parent, name), is_it) {
            return node;
        }
        let node = paths.nodes.len() as Node;
        paths.names.push_str(name);
        paths.nodes.push((parent, paths.names.len() as u32));
        self.index.insert_unique(hash(parent, name), node, |&node| hash(paths.parent(node), paths.name(node)));
        node
    }
}
